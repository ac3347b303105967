// Users and items: one user's list and profile, beside a search of the catalog.

import { go, link } from "../lib/address.js";
import { find } from "../lib/api.js";
import { html, userName, userText } from "../lib/dom.js";
import { counted, titleOf } from "../lib/format.js";
import { action, live, outcomeLine, refreshAll, stats } from "../lib/live.js";
import { badge, bars, card, checkbox, empty, navLinks, pageHeading } from "../lib/widgets.js";
import { plainButton, quiet, row, textInput } from "../lib/widgets.js";
import { ItemActions } from "./actions.js";
import { itemSearch } from "./items.js";
import { userList } from "./list.js";
import { Sandbox, someUserIds, User } from "./people.js";

const { button, div, form, h2, h3, nav, section } = html;

const SHOWN = { users: 6, likes: 8, dislikes: 4, met: 8 };
// One delete outweighs many reads, so the very heaviest terms could all be dislikes.
const TERMS_TO_CHOOSE_FROM = 300;

function userPicker(chosenId) {
  const id = textInput({ "aria-label": "User id", placeholder: "User id", required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    go("users", { user: id.value.trim() });
  };
  let realIds = [];
  async function someIds() {
    if (realIds.length < Math.min(SHOWN.users, stats.users))
      realIds = await someUserIds(SHOWN.users);
    return realIds;
  }
  function chips(ids) {
    const links = ids.map((user) => [link("users", { user }), userName(user)]);
    const all = navLinks([[link("users"), "Sandbox"], ...links], link("users", { user: chosenId }));
    return nav({ class: "chips", "aria-label": "Some users" }, all);
  }
  return div(
    { class: "picker" },
    form({ class: "joined", onsubmit }, id, button("Show")),
    live(someIds, chips, 3),
  );
}

function sandboxHeading(sandbox, actions) {
  const outcome = outcomeLine();
  const restart = (text, kept, done) => {
    const work = async () => {
      if (!sandbox.events.length) return "There is nothing to take back.";
      await sandbox.restartWith(kept());
      actions.last = null;
      await refreshAll();
      return done;
    };
    return plainButton(text, action(outcome, work), { class: "small" });
  };
  return [
    div(
      { class: "heading" },
      div(
        h2("Sandbox user"),
        quiet("Try anything: it teaches Palate nothing, and reports leave it out."),
      ),
      row(
        restart("Undo", () => sandbox.events.slice(0, -1), "Undone."),
        restart("Start over", () => [], "Emptied."),
      ),
    ),
    outcome,
  ];
}

function realHeading(user, onUnlock) {
  return div(
    { class: "heading" },
    div(
      h2("User ", userName(user.id), " ", badge("Read-only")),
      quiet("What you do in a real user's name changes their list, and has no undo."),
    ),
    checkbox("Unlock", { onchange: ({ target }) => onUnlock(target.checked) }),
  );
}

function profileView(profile) {
  if (!profile?.met) return empty("This user has met nothing yet, so this is a newcomer's list.");
  const terms = profile.terms.map(({ term, weight }) => [term, weight]);
  const likes = terms.filter(([, weight]) => weight > 0).slice(0, SHOWN.likes);
  const dislikes = terms.filter(([, weight]) => weight < 0).slice(0, SHOWN.dislikes);
  const met = profile.items
    .slice(0, SHOWN.met)
    .map((item) => [userText(titleOf(item)), item.weight]);
  return [
    h3("Words liked and disliked"),
    bars("Words", [...likes, ...dislikes]),
    h3(`${counted(profile.met, "item")} met, heaviest first`),
    bars("Met items", met),
  ];
}

export function usersPage({ user: userId }) {
  const user = userId ? new User(userId) : new Sandbox();
  const actions = new ItemActions(user);
  const profile = () => find("users/-/profile", { user_id: user.id, k: TERMS_TO_CHOOSE_FROM });
  const unlock = (isUnlocked) => page.classList.toggle("read-only", !isUnlocked);
  const page = div(
    { class: userId ? "page read-only" : "page" },
    pageHeading("Users and items", "See anyone's list, and why each item is in it."),
    div(
      { class: "with-side" },
      itemSearch(actions),
      section(
        { class: "card stack user", "aria-label": "User" },
        userPicker(userId),
        userId ? realHeading(user, unlock) : sandboxHeading(user, actions),
        div({ class: "list-and-profile" }, userList(user, actions), live(profile, profileView)),
      ),
    ),
  );
  return page;
}
