// A user's list by the scenario `default`, with each item's reason.

import { find, get, post } from "../lib/api.js";
import { html, userName } from "../lib/dom.js";
import { live, stats } from "../lib/live.js";
import { empty, plainButton, quiet } from "../lib/widgets.js";
import { keysOf, keysOfVariant } from "../scenarios/keys.js";
import { itemTitle, noItems } from "./items.js";
import { Sandbox } from "./people.js";
import { explanation, isExplained, shortReason } from "./reasons.js";

const { div, li, ol, small } = html;

/** The list, and the keys that made it. A sandbox user takes no part in an experiment. */
async function listOf(user) {
  const keys = keysOf(await get("scenarios/default"));
  const scenario = user instanceof Sandbox ? keysOfVariant(keys, null) : undefined;
  const { items, variant } = await post("recommendations", { user_id: user.id, scenario });
  return { items, variant, keys: keysOfVariant(keys, variant) };
}

export function userList(user, actions) {
  const opened = new Set();
  let shown = null;

  async function withExplanation({ item_id, title, because }, variant) {
    const query = { user_id: user.id, item_id, variant: variant ?? "" };
    const why = opened.has(item_id) && (await find("users/-/explanations/-", query));
    return { item_id, title, because, why };
  }

  async function load() {
    const profile = await find("users/-/profile", { user_id: user.id, k: 1 });
    const version = JSON.stringify([profile?.items, profile?.met, actions.state, [...opened]]);
    // Trends alone must not move the buttons under the pointer.
    if (shown?.version === version && list.querySelector("ol:hover")) return shown;
    const { items, variant, keys } = await listOf(user);
    const places = await Promise.all(items.map((place) => withExplanation(place, variant)));
    return { version, places, variant, keys, hasItems: stats.items > 0 };
  }

  function toggle(itemId) {
    if (!opened.delete(itemId)) opened.add(itemId);
    list.refresh();
  }

  function itemRow({ why, isDone, ...item }, position) {
    const reason = shortReason(item, shown.keys);
    const canOpen = reason && isExplained(item, shown.keys);
    const opener = plainButton(reason, () => toggle(item.item_id), {
      class: "reason",
      "aria-expanded": String(Boolean(why)),
      disabled: isDone,
    });
    return li(
      { class: isDone ? "item done" : "item" },
      div({ class: "name" }, itemTitle(item), canOpen ? opener : small(reason)),
      actions.controls({ list: "user", position, item }),
      canOpen && why && explanation(why, item.because),
    );
  }

  function draw(data) {
    shown = data;
    if (!data.hasItems) return noItems();
    const [places, { last }] = [[...data.places], actions];
    // An item that was just met has left the list. Its row stays, to show what happened.
    if (last?.list === "user" && !places.some(({ item_id }) => item_id === last.item.item_id))
      places.splice(last.position, 0, { ...last.item, isDone: true });
    if (!places.length) return empty("Nothing to list yet. Find an item, and read or rate it.");
    return [
      data.variant &&
        quiet("This user is in the experiment's variant ", userName(data.variant), "."),
      ol({ class: "items", "aria-label": "List" }, places.map(itemRow)),
    ];
  }

  const list = live(load, draw);
  return list;
}
