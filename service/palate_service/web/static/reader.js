// One user: their list and profile, and sending events in their name.

import { action, get, post, refresher } from "./api.js";
import { bars, byId, element, pause, redraw, say } from "./dom.js";
import { itemRow, nameOf, withReason } from "./items.js";

const NO_ITEMS = "The catalog is empty. Fill it with: palate import items FILE";
const SHOWN = { users: 8, likes: 8, dislikes: 4, met: 5, found: 4, sharedTerms: 5 };
// One delete outweighs many reads, so the very heaviest terms could all be dislikes.
const TERMS_TO_CHOOSE_FROM = 300;
const errorLine = byId("reader-error");

let stats;
let userIds = [];
let shownProfile = "";
let listed = { userId: null, rows: new Map() };

// The user is kept in the address, so that links and the back button work.
const currentUser = () => new URLSearchParams(location.hash.slice(1)).get("user");
const choose = (user) => (location.hash = new URLSearchParams({ user }));

async function profileOf(user_id) {
  try {
    return await get("users/-/profile", { user_id, k: TERMS_TO_CHOOSE_FROM });
  } catch (error) {
    if (error.status === 404) return { terms: [], items: [], met: 0 };
    throw error;
  }
}

/** Send an event, and show the list as soon as the profile reflects it. */
const act = (item, event, done) =>
  action(errorLine, async () => {
    const user_id = currentUser();
    const event_id = `dashboard-${crypto.getRandomValues(new BigUint64Array(1))[0]}`;
    await post("events", { ...event, user_id, item_id: item.item_id, event_id });
    byId("done").replaceChildren(`${done} `, element("bdi", {}, nameOf(item)));
    for (let wait = 10; wait < 1000; wait *= 2) {
      if ((await profileOf(user_id)).event_id === event_id) break;
      await pause(wait);
    }
    await refreshUser();
  });

function listRow(user_id, place) {
  const explain = () =>
    get("users/-/explanations/-", { user_id, item_id: place.item_id, k: SHOWN.sharedTerms });
  return withReason(itemRow(place, act, stats.rating_scale), place.because, explain);
}

/** Rows that stay are kept, with their focus and their open explanations. */
function showList({ user_id, items }) {
  const list = byId("list");
  const before = listed.userId === user_id ? listed.rows : null;
  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  const focusedPlace = [...list.children].findIndex((row) => row.contains(focused));
  const rows = new Map(
    items.map((place) => {
      const key = JSON.stringify([place.item_id, place.title, place.because]);
      const shown = before?.get(key) ?? listRow(user_id, place);
      shown.update(place);
      shown.row.classList.toggle("arrived", before !== null && !before.has(key));
      return [key, shown];
    }),
  );
  listed = { userId: user_id, rows };
  const wanted = [...rows.values()].map(({ row }) => row);
  if (wanted.length === list.children.length && wanted.every((row, n) => row === list.children[n]))
    return;
  list.replaceChildren(...wanted);
  if (focused) {
    const successor = wanted[focusedPlace]?.querySelector(".reason") ?? list;
    (focused.isConnected ? focused : successor).focus({ preventScroll: true });
  }
}

function whyEmpty(profile) {
  if (!stats.items) return NO_ITEMS;
  if (!profile.met) return "A new user. Find an item, and read or rate it to start their profile.";
  return "No unmet item is like the ones that this user liked. Find another to read.";
}

function showUser([list, profile]) {
  byId("no-user").hidden = Boolean(list);
  byId("user-view").hidden = !list;
  if (!list) return;
  say(byId("shown-user"), list.user_id);
  // Trends alone do not move the buttons under the pointer.
  const fingerprint = JSON.stringify([list.user_id, profile.items, profile.met]);
  if (fingerprint !== shownProfile || !byId("list").matches(":hover")) showList(list);
  shownProfile = fingerprint;
  say(byId("no-list"), list.items.length ? "" : whyEmpty(profile));
  const terms = profile.terms.map(({ term, weight }) => [term, weight]);
  const likes = terms.filter(([, weight]) => weight > 0).slice(0, SHOWN.likes);
  const dislikes = terms.filter(([, weight]) => weight < 0).slice(0, SHOWN.dislikes);
  redraw(byId("terms"), [...likes, ...dislikes], bars);
  redraw(
    byId("met"),
    profile.items.slice(0, SHOWN.met).map((i) => [nameOf(i), i.weight]),
    bars,
  );
  say(byId("met-count"), profile.met.toLocaleString("en"));
  byId("no-terms").hidden = profile.terms.length > 0;
  byId("history").hidden = !profile.met;
}

const refreshUser = refresher(
  errorLine,
  async () => {
    const user_id = currentUser();
    if (!user_id) return [];
    // In this order, the list is never older than the profile beside it.
    const profile = await profileOf(user_id);
    return [await get("users/-/recommendations", { user_id }), profile];
  },
  showUser,
);

const refreshFound = refresher(
  errorLine,
  async () => {
    const q = byId("search").value.trim();
    const wantsSuggestions = currentUser() && !listed.rows.size;
    return [q, q || wantsSuggestions ? (await get("items", { q, k: SHOWN.found })).items : []];
  },
  ([q, items]) => {
    redraw(byId("found"), items, () => items.map((item) => itemRow(item, act, stats.rating_scale)));
    say(byId("no-found"), q && !items.length ? "No title holds those words." : "");
  },
);

function showUsers() {
  redraw(byId("users"), userIds, () =>
    userIds.map((id) =>
      element("button", { className: "clipped", value: id, onclick: () => choose(id) }, id),
    ),
  );
  for (const chip of byId("users").children)
    chip.ariaPressed = String(chip.value === currentUser());
}

const refreshUsers = refresher(
  errorLine,
  () => get("users", { k: SHOWN.users }),
  (found) => {
    userIds = found.user_ids;
    if (!currentUser() && userIds.length)
      location.replace(`#${new URLSearchParams({ user: userIds[0] })}`);
    showUsers();
  },
);

byId("search").oninput = refreshFound;
byId("user-form").onsubmit = action(errorLine, () => choose(byId("user").value));
window.onhashchange = async () => {
  // Until the new user is shown, the old one's buttons must not act in their name.
  byId("user-view").hidden = true;
  byId("done").replaceChildren();
  showUsers();
  if (stats) await refreshUser().then(refreshFound);
};

export async function updateReader(latest) {
  stats = latest;
  if (userIds.length !== Math.min(stats.users ?? userIds.length, SHOWN.users)) await refreshUsers();
  await refreshUser();
  if (!byId("search").value) await refreshFound();
}
