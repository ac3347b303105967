// An item as a row: its name, its reason, and what the user can do with it.

import { refresher } from "./api.js";
import { bars, byId, element, percent, quoted, redraw, say } from "./dom.js";

const STARS = 5;

export const nameOf = (item) => item.title || item.item_id;

function reasonFor(because) {
  if (because?.kind === "trend") return ["Trending now"];
  if (because?.kind === "new") return ["New in the catalog"];
  if (!because?.item_id) return ["Fits the profile"];
  return [
    because.kind === "proximity" ? "Goes with " : "Like ",
    element("bdi", {}, nameOf(because)),
  ];
}

/** `act(item, event, pastTense)` makes the handler that sends an event. */
function controls(item, act, [lowest, highest]) {
  const name = nameOf(item);
  const button = (className, text, ariaLabel, event, done) =>
    element("button", { className, ariaLabel, onclick: act(item, event, done) }, text);
  const stars = Array.from({ length: STARS }, (_, n) => {
    // The usual scale, 0 to 5, gives 1 to 5. Any other is spanned from end to end.
    const bottom = lowest === 0 && highest >= STARS ? highest / STARS : lowest;
    const rating = Math.min(highest, bottom + ((highest - bottom) * n) / (STARS - 1));
    const star = button(
      "",
      "",
      `Rate ${name} ${rating}`,
      { type: "rate", rating },
      `Rated ${rating}:`,
    );
    return Object.assign(star, { title: `Rate ${rating}` });
  });
  return element(
    "div",
    { className: "row" },
    button("small", "Read", `Read ${name}`, { type: "read" }, "Read"),
    element("span", { className: "stars" }, ...stars),
    button("small against", "Delete", `Delete ${name}`, { type: "delete" }, "Deleted"),
  );
}

export function itemRow(item, act, ratingScale) {
  const name = element("div", { className: "name clipped" }, quoted(nameOf(item), "title"));
  return element("li", { className: "item" }, name, controls(item, act, ratingScale));
}

/**
 * Add a score, and a reason that opens into the explanation that `explain()` loads.
 * Returns the row, and a function that brings both up to date.
 */
export function withReason(row, because, explain) {
  const reason = element(
    "button",
    { className: "reason clipped", ariaExpanded: "false" },
    ...reasonFor(because),
  );
  const score = element("span", { className: "score quiet", title: "Score" });
  const why = element("div", { className: "why", hidden: true });
  const refreshWhy = refresher(byId("reader-error"), explain, (found) =>
    redraw(why, found, explained),
  );
  reason.onclick = () => {
    why.hidden = !why.hidden;
    reason.ariaExpanded = String(!why.hidden);
    if (!why.hidden) refreshWhy();
  };
  row.firstChild.append(reason);
  row.firstChild.after(score);
  row.append(why);
  const update = (place) => {
    say(score, place.score.toFixed(3));
    if (!why.hidden) refreshWhy();
  };
  return { row, update };
}

function explained({ signals, terms }) {
  const part = (title, rows) =>
    element("div", {}, element("h3", {}, title), element("ul", { className: "bars" }, ...rows));
  const shares = Object.entries(signals)
    .filter(([, share]) => share)
    .sort(([, a], [, b]) => b - a);
  const shared = bars(
    terms.map(({ term, weight }) => [term, weight]),
    (value) => value.toFixed(3),
  );
  return [
    part("Signals", bars(shares, percent)),
    part(terms.length ? "Shared terms" : "No shared terms", shared),
  ];
}
