// A message with the evidence for its tag highlighted, and the tag itself.

import { html, userName } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { badge, bars } from "../lib/widgets.js";

const { div, li, mark, p, strong, ul } = html;

const SHOWN_SCORES = 5;
const WORD_CHARACTER = /[\p{L}\p{N}]/u;

// Evidence is case-folded, in NFKC, with no invisible characters and with single spaces.
const fold = (piece) =>
  piece
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .normalize("NFKC")
    .toUpperCase()
    .toLowerCase()
    .replace("i\u0307", "i")
    .replace(/\s+/, " ");

/** The text in pieces, its folded form, and the piece that each folded character came from. */
function folded(text) {
  const pieces = text.match(/\s+|[^]\p{M}*/gu) ?? [];
  const parts = pieces.map(fold);
  return {
    pieces,
    plain: parts.join(""),
    origins: parts.flatMap((part, n) => Array(part.length).fill(n)),
  };
}

/** Where a phrase starts. Parts of longer words count only if it is nowhere as a whole. */
function startsOf(phrase, plain) {
  const starts = [];
  for (let at = plain.indexOf(phrase); at >= 0; at = plain.indexOf(phrase, at + phrase.length))
    starts.push(at);
  const isWhole = (at) =>
    !WORD_CHARACTER.test((plain[at - 1] ?? "") + (plain[at + phrase.length] ?? ""));
  return starts.some(isWhole) ? starts.filter(isWhole) : starts;
}

function highlighted(text, evidence) {
  const { pieces, plain, origins } = folded(text);
  const isMarked = pieces.map(() => false);
  for (const phrase of evidence.map((given) => folded(given).plain).filter(Boolean))
    for (const at of startsOf(phrase, plain))
      isMarked.fill(true, origins[at], origins[at + phrase.length - 1] + 1);
  const runs = [];
  pieces.forEach((piece, n) => {
    if (isMarked[n] !== isMarked[n - 1]) runs.push({ text: "", isMarked: isMarked[n] });
    runs.at(-1).text += piece;
  });
  return runs.map((run) => (run.isMarked ? mark(run.text) : run.text));
}

export function messageView({ text, fields, tag }) {
  const evidence = tag.evidence ?? [];
  const lines = Object.entries(fields ?? {}).flatMap(([name, value]) =>
    [value].flat().map((one) => `${name}: ${one}`),
  );
  return div(
    { class: "message stack" },
    lines.length > 0 &&
      ul(
        { class: "quiet" },
        lines.map((line) => li(highlighted(line, evidence))),
      ),
    p({ class: "text", dir: "auto" }, highlighted(text, evidence)),
  );
}

export const labelNames = ({ label, labels }) => labels ?? [label];

export function tagView(tag) {
  const { label, confidence, sure, reason } = tag;
  if (label === null && reason) return p({ class: "tag" }, `No tag yet: ${reason}.`);
  const scores = Object.entries(tag.scores).sort(([, a], [, b]) => b - a);
  return [
    p(
      { class: "tag" },
      "Tagged ",
      strong(userName(labelNames(tag).join(", ") || "with no label")),
      " ",
      badge(`${sure ? "sure" : "not sure"}, ${percent(confidence)}`, sure ? "good" : ""),
      reason && ` ${reason}`,
    ),
    bars(
      "Scores",
      scores.slice(0, SHOWN_SCORES).map(([name, score]) => [userName(name), score]),
      percent,
    ),
  ];
}
