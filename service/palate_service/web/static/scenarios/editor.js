// Editing one scenario, beside its preview.

import { go, link } from "../lib/address.js";
import { find, put, remove, untilApplied } from "../lib/api.js";
import { fill, html } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { action, live, outcomeLine } from "../lib/live.js";
import { badge, isConfirmed, pageHeading, plainButton, quiet, row } from "../lib/widgets.js";
import { someUserIds } from "../users/people.js";
import { keysOf, scenarioEditor } from "./keys.js";
import { preview } from "./preview.js";

const { a, button, div, form, h2 } = html;

// Unsaved edits, by name, with the revision that they began from. They outlive a change of page.
const drafts = new Map();

const pathOf = (name) => `scenarios/${encodeURIComponent(name)}`;
export const findScenario = (name) => find(pathOf(name));

export async function saveScenario(name, keys) {
  const saved = await put(pathOf(name), keys);
  await untilApplied(async () => (await findScenario(name))?.revision >= saved.revision);
  return saved;
}

async function mayReplace(current, revision) {
  if (current && current.revision !== revision)
    return isConfirmed(
      "Replace someone else's change?",
      `This scenario was changed on ${dateTime(current.changed_at)}, after you began.`,
      "Replace it",
    );
  if (Object.keys(current?.variants ?? {}).length)
    return isConfirmed(
      "End the running experiment?",
      "Its comparison starts afresh at each change to the scenario.",
      "Save",
    );
  return true;
}

function savedState(stored) {
  if (!stored) return badge("Not saved yet");
  return quiet(
    stored.revision
      ? `Revision ${stored.revision}, saved ${dateTime(stored.changed_at)}`
      : "Never changed",
  );
}

function editorForm(name, stored, userId, reopen) {
  let revision = drafts.get(name)?.revision ?? stored?.revision;
  const keys = scenarioEditor(drafts.get(name)?.keys ?? keysOf(stored ?? {}));
  const [lists, state, outcome] = [preview(keys.read, userId), div(), outcomeLine()];
  const showState = () =>
    fill(state, drafts.has(name) ? badge("Unsaved changes", "bad") : savedState(stored));

  function oninput() {
    drafts.set(name, { revision, keys: keys.read() });
    fill(outcome);
    showState();
    lists.refresh();
  }
  async function save() {
    if (stored && !drafts.has(name)) return "Nothing has changed.";
    if (!(await mayReplace(await findScenario(name), revision))) return null;
    stored = await saveScenario(name, keys.read());
    revision = stored.revision;
    drafts.delete(name);
    showState();
    return "Saved. Every worker uses it within a second.";
  }
  function discard() {
    drafts.delete(name);
    reopen();
  }
  async function erase() {
    const consequence =
      name === "default"
        ? "Its keys go back to their defaults."
        : "Requests that name it will be refused.";
    if (!(await isConfirmed(`Delete the scenario ${name}?`, consequence, "Delete"))) return;
    if (stored) await remove(pathOf(name));
    drafts.delete(name);
    go("scenarios");
  }

  showState();
  const buttons = row(
    button({ class: "primary" }, "Save"),
    plainButton("Discard changes", discard),
    plainButton("Delete", action(outcome, erase), { class: "danger" }),
  );
  const settings = form(
    { class: "card stack", "aria-label": "Settings", oninput, onsubmit: action(outcome, save) },
    div({ class: "heading" }, h2("Settings"), state),
    keys.node,
    buttons,
    outcome,
  );
  return div({ class: "halves editor" }, settings, lists.node);
}

export function editorPage(name) {
  const body = div();
  const load = () => Promise.all([findScenario(name), someUserIds(1)]);
  const open = () =>
    fill(
      body,
      live(load, ([stored, [userId]]) => editorForm(name, stored, userId, open), Infinity),
    );
  open();
  const links = [
    a({ href: link("scenarios") }, "All scenarios"),
    a({ href: link("reports", { scenario: name }) }, "Its report"),
  ];
  return div(
    { class: "page" },
    pageHeading(
      `Scenario ${name}`,
      `A request gets these lists by naming it: scenario=${name}`,
      links,
    ),
    body,
  );
}
