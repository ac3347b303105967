// Managing a model's labels: finding and exporting them, and undoing one, a user's or an import's.

import { get, post, remove } from "../lib/api.js";
import { html, userName, userText } from "../lib/dom.js";
import { count, counted, dateTime } from "../lib/format.js";
import { action, live, outcomeLine, refreshAll } from "../lib/live.js";
import {
  badge,
  card,
  empty,
  isConfirmed,
  plainButton,
  quiet,
  row,
  textInput,
} from "../lib/widgets.js";
import { labelNames } from "./evidence.js";
import { modelPath, undoLabel } from "./teaching.js";

const { a, div, li, p, small, strong, ul } = html;

const [PAGE_SIZE, EXPORT_PAGE_SIZE, SHOWN_SOURCES] = [10, 1000, 10];

/** Up to `k` labels. A search may give short pages, so this asks until it has enough. */
async function fetchLabels(query, k, before = null) {
  const labels = [];
  do {
    const page = await get("labels", {
      ...query,
      before,
      k: Math.min(k - labels.length, EXPORT_PAGE_SIZE),
    });
    labels.push(...page.labels);
    before = page.next ?? null;
  } while (before !== null && labels.length < k);
  return { labels, next: before };
}

/** Oldest first and with their times, so that an import gives them the same order and age. */
async function exportLabels(query) {
  const { labels } = await fetchLabels(query, Infinity);
  const line = ({ given_at, ...label }) => `${JSON.stringify({ timestamp: given_at, ...label })}\n`;
  const lines = labels.toReversed().map(line);
  const href = URL.createObjectURL(new Blob(lines));
  a({ href, download: `labels-${query.model}.jsonl` }).click();
  URL.revokeObjectURL(href);
  return `Exported ${counted(labels.length, "label")}.`;
}

function giver({ user_id, import_id }) {
  if (user_id) return ["user ", userName(user_id)];
  return import_id ? ["import ", userName(import_id)] : "a moderator";
}

function labelList(model) {
  const outcome = outcomeLine();
  let cursors = [null]; // where each page up to this one starts
  const turnTo = (pages) => {
    cursors = pages;
    list.refresh();
  };
  const filter = (name) =>
    textInput({
      type: "search",
      "aria-label": name,
      placeholder: name,
      oninput: () => turnTo([null]),
    });
  const filters = {
    q: filter("Words"),
    label: filter("Label"),
    user_id: filter("User id"),
    import_id: filter("Import id"),
  };
  const query = () => ({
    model,
    ...Object.fromEntries(
      Object.entries(filters).map(([key, input]) => [key, input.value.trim() || null]),
    ),
  });

  function labelRow(label) {
    const undone = outcomeLine();
    const undo = action(undone, async ({ currentTarget }) => {
      await undoLabel(label.message_id, model);
      currentTarget.remove(); // a second press would undo the label that came back
      return "Undone.";
    });
    return li(
      { class: "item" },
      div(
        { class: "name" },
        p({ class: "text short", dir: "auto" }, label.text),
        small("From ", giver(label), `, ${dateTime(label.given_at)}`),
      ),
      labelNames(label).map((name) => badge(userName(name))),
      plainButton("Undo", undo, { class: "small" }),
      undone,
    );
  }
  function draw({ labels, next, page }) {
    return [
      labels.length
        ? ul({ class: "items", "aria-label": "Found labels" }, labels.map(labelRow))
        : empty("No label matches."),
      div(
        { class: "row end" },
        page > 1 && plainButton("Newer", () => turnTo(cursors.slice(0, page - 1))),
        next !== null && plainButton("Older", () => turnTo([...cursors.slice(0, page), next])),
      ),
    ];
  }
  // Not polled: a search reads the whole history, and rows must not move under the pointer.
  const list = live(
    async () => ({
      ...(await fetchLabels(query(), PAGE_SIZE, cursors.at(-1))),
      page: cursors.length,
    }),
    draw,
    Infinity,
  );
  const exporter = plainButton(
    "Export",
    action(outcome, () => exportLabels(query())),
  );
  return card(
    "Labels",
    div({ class: "joined filters" }, Object.values(filters), exporter),
    outcome,
    list,
  );
}

const ignoredUsers = (ids) =>
  p(
    { class: "verdict" },
    "The model ignores the labels of these users, since they make it worse: ",
    ids.map((id, n) => [n > 0 && ", ", userName(id)]),
  );

function sourceList(model, changed) {
  const outcome = outcomeLine();
  const sourceRow =
    (noun, key, ignored = []) =>
    ({ id, total, labels }) => {
      async function undo() {
        const consequence = `Its ${counted(total, "label")} in this model are unlearned, and what they replaced comes back.`;
        if (!(await isConfirmed(`Undo this ${noun}'s labels?`, consequence, "Undo them")))
          return null;
        const { accepted } = await post("labels/undo", { model, [key]: id });
        return changed(`Undid ${counted(accepted, "label")}.`);
      }
      const mix = Object.entries(labels).map(([name, n]) => `${count(n)} ${name}`);
      return li(
        { class: "item" },
        div(
          { class: "name" },
          p(`${noun} `, strong(userName(id)), " ", ignored.includes(id) && badge("ignored", "bad")),
          small(userText(mix.join(", "))),
        ),
        plainButton("Undo all", action(outcome, undo), { class: "small" }),
      );
    };
  const draw = ({ total, moderators, users, imports, ignored_users }) => [
    quiet(`${counted(total, "label")}, of which moderators gave ${count(moderators)}.`),
    ignored_users.length > 0 && ignoredUsers(ignored_users),
    ul(
      { class: "items" },
      users.map(sourceRow("user", "user_id", ignored_users)),
      imports.map(sourceRow("import", "import_id")),
    ),
  ];
  return card(
    "Who gave them",
    outcome,
    live(() => get("labels/sources", { model, k: SHOWN_SOURCES }), draw, 2),
  );
}

function modelEmptier(model, changed) {
  const outcome = outcomeLine();
  async function emptyModel() {
    if (
      !(await isConfirmed(
        `Empty the model ${model}?`,
        "Every label is erased for good. Export them first if in doubt.",
        "Empty it",
      ))
    )
      return null;
    const { accepted } = await remove(`${modelPath(model)}/labels`);
    return changed(`Erased ${counted(accepted, "label")}.`);
  }
  return card(
    "Start afresh",
    row(plainButton("Empty this model", action(outcome, emptyModel), { class: "danger" })),
    outcome,
  );
}

export function labelManager(model) {
  async function changed(said) {
    await refreshAll();
    return said;
  }
  return div(
    { class: "with-side after" },
    labelList(model),
    div({ class: "page" }, sourceList(model, changed), modelEmptier(model, changed)),
  );
}
