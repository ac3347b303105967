// The keys of a scenario, as a form.

import { choice, combined, condition, flag, folded, group, mapping } from "../lib/forms.js";
import { number, rows, text, words } from "../lib/forms.js";

export const SOURCES = {
  personal: "Personal",
  similar: "Similar to the item",
  related: "Taken with the item",
  popular: "Most popular",
  new: "Newest",
};
const REPEATS = { exclude: "Leave out", allow: "Allow", only: "Only those" };
const RANKINGS = { blend: "Learned blend", content: "Words alone" };

/** `unset` says what a blank means, which is not the same in a variant. */
function listKeys(unset) {
  const blank = { placeholder: unset };
  const pick = (title, options) => choice(title, { "": unset, ...options });
  const basics = group({
    source: pick("Source", SOURCES),
    k: number("Items in the list", { ...blank, min: 1, step: 1 }),
    repeats: pick("Items already met", REPEATS),
  });
  const rules = group(
    {
      where: condition("Only items where", { hint: "Such as: price < 50 and 'sale' in tags" }),
      boosts: rows(
        "Boosts",
        "boost",
        group({ where: condition("Boost where"), by: number("Multiply the odds by") }),
      ),
      pins: rows(
        "Pins",
        "pin",
        group({ item_id: text("Item id"), position: number("Position", { min: 1, step: 1 }) }),
      ),
      max_per: mapping(
        rows(
          "Caps",
          "cap",
          group({
            key: text("Attribute"),
            value: number("Most items for each value", { min: 1, step: 1 }),
          }),
        ),
      ),
    },
    "stack",
  );
  const rarer = group({
    diversity: number("Diversity", { ...blank, min: 0, max: 1, hint: "From 0 to 1" }),
    max_impressions: number("Rest an item after", {
      ...blank,
      step: 1,
      hint: "Times shown and ignored",
    }),
    exclude_after: words("Never repeat after", { hint: "Event types, such as purchase" }),
    event_type: text("Count only", { hint: "An event type, for popular and taken with" }),
    window_days: number("Count the last days", { ...blank, min: 1, step: 1 }),
    ranking: pick("Ranking", RANKINGS),
    include: words("Include in each place", { hint: "Fields and attributes" }),
    pinned_weights: mapping(
      rows("Fixed weights", "weight", group({ key: text("Signal"), value: number("Weight") })),
    ),
  });
  return [basics, rules, folded("More settings", rarer)];
}

const variantRows = rows(
  "Experiment",
  "variant",
  combined(
    group({ name: text("Variant"), share: number("Share of users", { min: 0, max: 1 }) }),
    folded("What it changes", combined(...listKeys("As the scenario"))),
  ),
  "Each user stays in one variant. Shares add up to 1, and the others are compared with the first.",
);

function variants(byName = {}) {
  const { node, read } = variantRows(
    Object.entries(byName).map(([name, keys]) => ({ name, ...keys })),
  );
  const pairs = () => read().map(({ name = "", ...keys }) => [name, keys]);
  return { node, read: () => read() && Object.fromEntries(pairs()) };
}

export const scenarioEditor = combined(
  ...listKeys("Default"),
  group({ variants, publish: flag("Also publish each user's list on a Kafka topic") }, "stack"),
);

/** A stored scenario without what the worker adds to it. */
export const keysOf = ({ name, revision, changed_at, history, ...keys }) => keys;

/** The keys by which one variant makes its lists. */
export function keysOfVariant({ variants, ...keys }, name) {
  const { share, ...changed } = variants?.[name] ?? {};
  const given = Object.entries(changed).filter(
    ([, value]) => value !== undefined && value !== null,
  );
  return { ...keys, ...Object.fromEntries(given) };
}
