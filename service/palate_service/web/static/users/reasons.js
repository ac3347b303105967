// Why an item is in a list, in plain words.

import { html, userText } from "../lib/dom.js";
import { listed, percent, titleOf } from "../lib/format.js";
import { bars } from "../lib/widgets.js";

const { div, em, p } = html;

const SHOWN_WORDS = 4;

// Each signal's name on a bar, and how it ends the sentence when its bar is the longest.
const SIGNALS = {
  content: ["Similar words", "its text is like that of items this user liked"],
  embedding: ["Similar meaning", "it is close in meaning to items this user liked"],
  proximity: ["Taken together", "it goes with items this user liked"],
  trend: ["Popularity", "it is popular now"],
  freshness: ["Being new", "it is new, or few people have seen it yet"],
  novelty: ["New subject", "its subject is new to this user"],
  repeat: ["Taken before", "this user has taken it before"],
  boost: ["Boosted", "a rule boosts it"],
  dislike: ["Like a disliked item"],
  ignored: ["Shown and ignored"],
};
// The words for each `because.kind`: alone, and before the name of an item.
export const REASONS = {
  content: ["Fits the profile", "Like "],
  proximity: ["Goes with the history", "Goes with "],
  trend: ["Popular now"],
  new: ["Something new"],
  repeat: ["Taken before"],
};

export const signalName = (signal) => SIGNALS[signal]?.[0] ?? signal.replaceAll("_", " ");

const isPinned = ({ item_id }, { pins }) => pins?.some((pin) => pin.item_id === item_id);

/** Any other source has a single reason, which the short one already gives. */
export const isExplained = (place, keys) =>
  (keys.source ?? "personal") === "personal" && !isPinned(place, keys);

/** The few words under a title, for a place in a list that these keys made. */
export function shortReason(place, keys) {
  const { because } = place;
  if (isPinned(place, keys)) return "Pinned";
  const [alone, beforeItem] = REASONS[because?.kind] ?? [];
  return because?.item_id ? [beforeItem, userText(titleOf(because))] : alone;
}

/** A year or another number that two texts share says little about them, so none is quoted. */
function sharedWords(terms) {
  const shared = terms.filter(({ weight }) => weight > 0).map(({ term }) => term);
  const words = shared.filter((term) => /\p{L}/u.test(term)).slice(0, SHOWN_WORDS);
  if (words.length)
    return [" They share ", userText(listed(words.map((word) => `“${word}”`))), "."];
  return shared.length > 0 && " They share only a number, such as a year.";
}

function sentence(signal, because, terms) {
  const cause = SIGNALS[signal]?.[1] ?? `of the signal “${signalName(signal)}”`;
  const kind = signal === "embedding" ? "content" : signal;
  const example = because?.kind === kind && because.item_id;
  return p(
    `It is here mainly because ${cause}`,
    example ? [", above all ", em(userText(titleOf(because))), "."] : ".",
    signal === "content" && sharedWords(terms),
  );
}

/** The sentence is made from the longest bar, so the two cannot disagree. */
export function explanation({ signals, terms }, because) {
  const shares = Object.entries(signals)
    .filter(([, share]) => share)
    .sort(([, a], [, b]) => b - a);
  const [signal, share] = shares[0] ?? [];
  return div(
    { class: "why stack" },
    share > 0 ? sentence(signal, because, terms) : p("No signal speaks for it: it fills the list."),
    bars(
      "What speaks for it",
      shares.map(([name, value]) => [signalName(name), value]),
      percent,
    ),
  );
}
