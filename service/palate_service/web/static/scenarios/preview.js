// The lists that a scenario would give, before it is saved.

import { post } from "../lib/api.js";
import { html, userName } from "../lib/dom.js";
import { condition, group, text, words } from "../lib/forms.js";
import { live } from "../lib/live.js";
import { card, empty, quiet } from "../lib/widgets.js";
import { itemTitle } from "../users/items.js";
import { shortReason } from "../users/reasons.js";
import { keysOfVariant } from "./keys.js";

const { div, h3, li, ol, small } = html;

const requestEditor = group({
  user_id: text("For user", { placeholder: "A new visitor" }),
  item_ids: words("Beside items", { placeholder: "Ids of the page or cart" }),
  params: condition("With params", { placeholder: '{"most": 50}' }),
});

function parsedParams(json) {
  try {
    return json && JSON.parse(json);
  } catch {
    throw new Error('Write the params as JSON, such as {"most": 50}.');
  }
}

function column({ variant, scenario, places }) {
  const itemRow = (place) =>
    li(
      { class: "item" },
      div({ class: "name" }, itemTitle(place), small(shortReason(place, scenario))),
    );
  return div(
    { class: "stack" },
    variant !== null && h3("Variant ", userName(variant)),
    places.length ? ol({ class: "items" }, places.map(itemRow)) : empty("No item fits."),
  );
}

/** `readKeys()` gives the scenario as it stands. Returns the card, and its `refresh`. */
export function preview(readKeys, userId) {
  const request = requestEditor({ user_id: userId });
  async function listOf(keys, variant) {
    const { params, ...asked } = request.read();
    const scenario = keysOfVariant(keys, variant);
    const { items } = await post("recommendations", {
      ...asked,
      params: parsedParams(params),
      scenario,
    });
    return { variant, scenario, places: items.map(({ score, ...place }) => place) };
  }
  function load() {
    const keys = readKeys();
    const names = Object.keys(keys.variants ?? {});
    return Promise.all((names.length ? names : [null]).map((name) => listOf(keys, name)));
  }
  const lists = live(load, (columns) => div({ class: "fields" }, columns.map(column)), 10);
  request.node.oninput = lists.refresh;
  const note = quiet("It follows as you type. Nothing is stored or counted.");
  return { node: card("Preview", note, request.node, lists), refresh: lists.refresh };
}
