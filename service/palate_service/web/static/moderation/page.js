// Moderation: everything about one tagging model, a tab at a time.

import { go, link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { html } from "../lib/dom.js";
import { live, stats } from "../lib/live.js";
import {
  commands,
  empty,
  field,
  pageHeading,
  plainButton,
  select,
  showDialog,
  tabs,
  textInput,
} from "../lib/widgets.js";
import { labelManager } from "./labels.js";
import { liveQuality } from "./quality.js";
import { reviewTab } from "./review.js";
import { modelSettings } from "./settings.js";
import { messageTrial } from "./trial.js";

const { button, div, p } = html;

const TABS = new Map([
  ["review", { title: "Review", build: reviewTab }],
  ["try", { title: "Try", build: messageTrial }],
  ["quality", { title: "Quality", build: liveQuality }],
  ["labels", { title: "Labels", build: labelManager }],
  ["settings", { title: "Settings", build: modelSettings }],
]);

function firstModel() {
  const names = Object.keys(stats.models).sort();
  return names.includes("default") ? "default" : (names[0] ?? "default");
}

async function newModel() {
  const create = button({ class: "primary", value: "create" }, "Create");
  const name = textInput({ autofocus: true, required: true, pattern: "\\s*[\\w.\\-]+\\s*" });
  const cancel = plainButton("Cancel", ({ target }) => target.closest("dialog").close());
  const choice = await showDialog("New model", field("Name", name, "Letters, digits, _ . and -"), [
    cancel,
    create,
  ]);
  if (choice) go("moderation", { model: name.value.trim(), tab: "settings" });
}

const noLabels = () =>
  empty(
    p("No model has a label yet. Teach one on the Try tab, or load a file:"),
    commands("palate import labels labels.csv"),
  );

export function moderationPage({ model = firstModel(), tab }) {
  const shown = TABS.has(tab) ? tab : "review";
  const address = (name) => link("moderation", { model, tab: name });
  const names = async () =>
    [...new Set([model, ...(await get("models")).models.map(({ name }) => name)])].sort();
  const onchange = ({ target }) => go("moderation", { model: target.value, tab });
  const picker = (known) =>
    select(
      known.map((name) => [name, `Model ${name}`]),
      model,
      { "aria-label": "Model", onchange },
    );
  return div(
    { class: "page" },
    pageHeading(
      "Moderation",
      "Review what the tagger is unsure of, and see how well it does.",
      live(names, picker, 3),
      plainButton("New model", newModel),
    ),
    tabs(
      "Moderation",
      [...TABS].map(([name, { title }]) => [address(name), title]),
      address(shown),
    ),
    live(
      () => Object.keys(stats.models).length > 0,
      (hasModels) => !hasModels && noLabels(),
    ),
    TABS.get(shown).build(model),
  );
}
