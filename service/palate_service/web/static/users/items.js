// Finding items, and looking at one.

import { get } from "../lib/api.js";
import { html, userName, userText } from "../lib/dom.js";
import { dateTime, decimal, titleOf } from "../lib/format.js";
import { live, stats } from "../lib/live.js";
import { bars, card, commands, empty, pager, plainButton, quiet } from "../lib/widgets.js";
import { showDialog, textInput } from "../lib/widgets.js";

const { dd, div, dl, dt, h3, li, p, ul } = html;

const [PAGE_SIZE, SIMILAR_ITEMS] = [6, 5];

// These outlive the page, which is built again for each user.
let [query, offset] = ["", 0];

export const noItems = () =>
  empty(p("The catalog is empty. Fill it with:"), commands("palate import items items.csv"));

function itemDetails([item, similar]) {
  const facts = Object.entries({
    Id: userName(item.item_id),
    Tags: item.tags?.join(", "),
    Group: item.group_id,
    Available: item.available === false ? "No" : null,
    Published: item.published_at && dateTime(item.published_at),
    Expires: item.expires_at && dateTime(item.expires_at),
  }).filter(([, value]) => value);
  const attributes = Object.entries(item.attributes ?? {});
  const fact = ([name, value]) =>
    div(dt(name), dd(value instanceof Node ? value : userText([value].flat().join(", "))));
  const closest = similar.items.map((other) => [userText(titleOf(other)), other.score]);
  return [
    item.text && p({ class: "text", dir: "auto" }, item.text),
    dl({ class: "properties" }, [...facts, ...attributes].map(fact)),
    h3("The most similar items"),
    closest.length ? bars("Similar items", closest, decimal) : quiet("No item is like it."),
  ];
}

/** An item's title, which opens all that is known of the item. */
export function itemTitle(item) {
  const { item_id } = item;
  const load = () =>
    Promise.all([
      get("items/-", { item_id }),
      get("items/-/similar", { item_id, k: SIMILAR_ITEMS }),
    ]);
  const open = () => showDialog(titleOf(item), live(load, itemDetails, Infinity));
  return plainButton(userText(titleOf(item)), open, { class: "title" });
}

export function itemSearch(actions) {
  async function load() {
    const found = await get("items", { q: query, k: PAGE_SIZE, offset });
    if (found.items.length || !offset)
      return [{ ...found, offset }, stats.items > 0, actions.state];
    offset = 0; // the catalog has shrunk
    return load();
  }

  function turnTo(newOffset) {
    offset = newOffset;
    results.refresh();
  }

  function draw([found, hasItems]) {
    if (!found.total) return hasItems ? empty("No title holds those words.") : noItems();
    const itemRow = (item) =>
      li({ class: "item" }, itemTitle(item), actions.controls({ list: "found", item }));
    return [
      ul({ class: "items", "aria-label": "Found items" }, found.items.map(itemRow)),
      pager({ ...found, size: PAGE_SIZE }, turnTo),
    ];
  }

  const results = live(load, draw, 3);
  const search = textInput({
    type: "search",
    value: query,
    maxlength: 500,
    placeholder: "Title or id",
    "aria-label": "Search",
    oninput: () => {
      query = search.value;
      turnTo(0);
    },
  });
  return card("Find an item", search, results);
}
