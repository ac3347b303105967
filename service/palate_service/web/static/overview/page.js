// Overview: whether Palate is working, what it holds, and what to load next.

import { link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { html, userName } from "../lib/dom.js";
import { count, counted, decimal, sum } from "../lib/format.js";
import { live, stats } from "../lib/live.js";
import { badge, bars, card, commands, dataTable, pageHeading, quiet } from "../lib/widgets.js";
import { verdict } from "../reports/experiment.js";
import { REFRESH_SECONDS, totalFigures } from "../reports/page.js";
import { signalName } from "../users/reasons.js";
import { activityGauges } from "./gauges.js";

const { a, code, dd, div, dl, dt, h2, h3, li, ol } = html;

const STEPS = [
  ["items", "Load your items", "Products, articles or films, each with an id and some text."],
  ["events", "Load what users did", "Views, purchases or ratings, each with a user and an item."],
  ["labels", "Load labelled messages", "Only for tagging: each has a text and its label."],
];

const examplesIn = (labels) => sum(Object.values(labels));

function loadedKinds() {
  const labels = Object.values(stats.models).some(examplesIn);
  return { items: stats.items > 0, events: stats.users !== 0, labels };
}

function firstSteps(loaded) {
  // A deployment may well do only one of the two jobs.
  if ((loaded.items && loaded.events) || (loaded.labels && !loaded.items)) return null;
  const step = ([kind, title, meaning]) =>
    li(
      { class: "stack" },
      div(h3(title, " ", loaded[kind] && badge("Done", "good")), quiet(meaning)),
      commands(`palate import ${kind} ${kind}.csv`),
    );
  return card(
    "Get started",
    ol({ class: "steps" }, STEPS.map(step)),
    quiet(
      "This page follows as the data arrives. For sample data, run ",
      code("palate demo --serve"),
      ".",
    ),
  );
}

function deployment({ items, users, workers, ranking }) {
  const facts = {
    Items: count(items),
    Users: count(users),
    Workers: count(workers),
    Ranking: ranking,
  };
  return [
    dl(
      { class: "facts" },
      Object.entries(facts).map(([name, value]) => div(dt(name), dd(value))),
    ),
    quiet(
      a({ href: link("users") }, "Try a list"),
      " or read the ",
      a({ href: "openapi.json" }, "API's description"),
      ".",
    ),
  ];
}

function signals(weights) {
  const rows = Object.entries(weights).sort(([, a], [, b]) => b - a);
  if (!rows.length) return quiet("The content ranking goes by the items' words alone.");
  return bars(
    "Weights",
    rows.map(([signal, weight]) => [signalName(signal), weight]),
    decimal,
  );
}

function tagging({ models }) {
  if (!models.length) return quiet("No model has a label yet.");
  return dataTable("Models", models, {
    Model: ({ name }) => a({ href: link("moderation", { model: name }) }, userName(name)),
    Examples: ({ examples }) => count(examplesIn(examples)),
    "To review": ({ waiting }) => count(waiting),
  });
}

function results({ rows, experiments }) {
  const experiment = (one) =>
    div(
      { class: "stack" },
      h3("Experiment on ", a({ href: link("reports", { scenario: one.scenario }) }, one.scenario)),
      verdict(one),
    );
  return [
    rows.length > 0 && [h2("The last 30 days"), totalFigures(rows)],
    experiments.length > 0 && card("Experiments", experiments.map(experiment)),
  ];
}

export function overviewPage() {
  const scope = stats.workers > 1 ? `one of ${counted(stats.workers, "worker")}` : "this worker";
  const held = ({ items, users, workers, ranking }) => ({ items, users, workers, ranking });
  return div(
    { class: "page" },
    pageHeading("Overview", `The last minute of ${scope}, and what Palate holds.`),
    live(loadedKinds, firstSteps),
    activityGauges(),
    live(() => get("reports"), results, REFRESH_SECONDS),
    div(
      { class: "columns" },
      card(
        "Deployment",
        live(() => held(stats), deployment),
      ),
      card(
        "What the ranking relies on",
        live(() => stats.weights, signals),
      ),
      card(
        "Tagging",
        live(() => get("models"), tagging, 2),
      ),
    ),
  );
}
