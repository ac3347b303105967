// Scenarios: every one that is stored, and the forms that start one or an experiment.

import { go, link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { html } from "../lib/dom.js";
import { counted, dateTime, NO_VALUE } from "../lib/format.js";
import { action, live, outcomeLine } from "../lib/live.js";
import {
  badge,
  card,
  dataTable,
  field,
  pageHeading,
  quiet,
  row,
  select,
  textInput,
} from "../lib/widgets.js";
import { editorPage, findScenario, saveScenario } from "./editor.js";
import { keysOf, SOURCES } from "./keys.js";

const { a, button, div, form } = html;

const POPULAR_SHARES = [0.5, 0.2, 0.1];

const nameInput = (value) =>
  textInput({
    value,
    required: true,
    pattern: "\\s*[A-Za-z0-9][\\w\\-]{0,63}\\s*",
    title: "Letters, digits, _ and -",
  });

function rulesOf({ where, boosts, pins, max_per }) {
  const counts = {
    filter: where ? 1 : 0,
    boost: boosts?.length,
    pin: pins?.length,
    cap: Object.keys(max_per ?? {}).length,
  };
  const given = Object.entries(counts).filter(([, n]) => n);
  return given.map(([noun, n]) => counted(n, noun)).join(", ") || NO_VALUE;
}

function experimentOf({ name, variants }) {
  const names = Object.keys(variants ?? {});
  return names.length
    ? a({ href: link("reports", { scenario: name }) }, names.join(" against "))
    : NO_VALUE;
}

const scenarioTable = ({ scenarios }) =>
  dataTable("Scenarios", scenarios, {
    Name: ({ name, publish }) => [
      a({ href: link("scenarios", { name }) }, name),
      " ",
      (publish || name === "default") && badge("published"),
    ],
    Source: ({ source }) => SOURCES[source ?? "personal"],
    Rules: rulesOf,
    Experiment: experimentOf,
    Changed: ({ revision, changed_at }) => (revision ? dateTime(changed_at) : "Never"),
  });

function newScenario() {
  const name = nameInput();
  const onsubmit = (event) => {
    event.preventDefault();
    go("scenarios", { name: name.value.trim() });
  };
  return card(
    "New scenario",
    quiet(
      "Make one for each place that shows a list, such as the home page, the cart or an e-mail.",
    ),
    form({ class: "stack", onsubmit }, field("Name", name), row(button("Create"))),
  );
}

function newExperiment() {
  const [name, outcome] = [nameInput("default"), outcomeLine()];
  const shares = select(POPULAR_SHARES.map((share) => [share, `${100 * share}% of users`]));
  async function start() {
    const [scenario, share] = [name.value.trim(), Number(shares.value)];
    const keys = keysOf((await findScenario(scenario)) ?? {});
    if (Object.keys(keys.variants ?? {}).length)
      throw new Error(`${scenario} already has an experiment. Remove its variants first.`);
    const variants = { popular: { share, source: "popular" }, palate: { share: 1 - share } };
    await saveScenario(scenario, { ...keys, variants });
    go("reports", { scenario });
  }
  return card(
    "Palate against most popular",
    quiet("Some users get the most popular items instead. The report says which lists do better."),
    form(
      { class: "stack", onsubmit: action(outcome, start) },
      div({ class: "fields" }, field("Scenario", name), field("Most popular goes to", shares)),
      row(button({ class: "primary" }, "Start the experiment")),
      outcome,
    ),
  );
}

export function scenariosPage({ name }) {
  if (name) return editorPage(name);
  return div(
    { class: "page" },
    pageHeading(
      "Scenarios",
      "Named settings for a list. Change them here, with no change to your site.",
    ),
    card(
      "Stored scenarios",
      live(() => get("scenarios"), scenarioTable, 2),
    ),
    div({ class: "columns" }, newScenario(), newExperiment()),
  );
}
