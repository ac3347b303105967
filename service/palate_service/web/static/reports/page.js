// Reports: what people did with a scenario's lists.

import { keep } from "../lib/address.js";
import { get } from "../lib/api.js";
import { html, userName } from "../lib/dom.js";
import { count, counted, decimal, percent, sum } from "../lib/format.js";
import { live } from "../lib/live.js";
import {
  bars,
  card,
  commands,
  dataTable,
  empty,
  figure,
  pageHeading,
  quiet,
  row,
  select,
} from "../lib/widgets.js";
import { REASONS } from "../users/reasons.js";
import { experimentCard } from "./experiment.js";
import { trendsCard, variantName } from "./trends.js";

const { div, p, section } = html;

export const REFRESH_SECONDS = 5;
const PERIODS = ["7", "30", "90", "365"].map((days) => [days, `Last ${days} days`]);
const METRICS = ["clicks", "purchases", "revenue"].map((metric) => [metric, `Compare ${metric}`]);
const LAST_POSITION = 20; // it also holds the clicks on all lower ones

const total = (rows, key) => sum(rows.map((one) => one[key]));

export function totalFigures(rows) {
  const [shown, clicks, purchases] = ["impressions", "clicks", "purchases"].map((key) =>
    total(rows, key),
  );
  return section(
    { class: "figures", "aria-label": "Totals" },
    figure("Lists shown", count(shown), "impressions"),
    figure("Click-through", percent(clicks / shown), counted(clicks, "click")),
    figure("Conversion", percent(purchases / shown), counted(purchases, "purchase")),
    figure("Revenue", decimal(total(rows, "revenue")), "credited to lists"),
  );
}

const variantTable = (rows) =>
  dataTable("Totals by variant", rows, {
    Variant: ({ variant }) => userName(variantName(variant)),
    Users: ({ users }) => count(users),
    "Lists shown": ({ impressions }) => count(impressions),
    Clicks: ({ clicks }) => count(clicks),
    "Click-through": ({ click_through }) => percent(click_through),
    Conversion: ({ conversion }) => percent(conversion),
    "Revenue for each user": ({ revenue_per_user }) => decimal(revenue_per_user),
    "Catalog shown": ({ coverage }) => percent(coverage),
  });

/** Adds up the rows' [key, clicks] pairs. */
function clickBars(title, pairs, nameOf) {
  const totals = [...Map.groupBy(pairs, ([key]) => key)].map(([key, own]) => [
    nameOf(key),
    total(own, 1),
  ]);
  return card(title, total(totals, 1) ? bars(title, totals, count) : quiet("No clicks yet."));
}

function clickCards(rows) {
  const positions = rows.flatMap((one) => [...one.clicks_by_position.entries()]);
  const reasons = rows.flatMap((one) => Object.entries(one.clicks_by_reason));
  const positionName = (n) => `Position ${n + 1}${n + 1 === LAST_POSITION ? " and lower" : ""}`;
  return div(
    { class: "columns" },
    clickBars("Clicks by position", positions, positionName),
    clickBars("Clicks by reason", reasons, (reason) => REASONS[reason]?.[0] ?? reason),
  );
}

const noTraffic = () =>
  empty(
    p("No list of this scenario has been reported as shown. When you show one, send an event:"),
    commands(
      '{"user_id": "7", "type": "impression", "item_ids": ["a", "b"], "list_id": "FROM THE LIST"}',
    ),
  );

function uncredited({ unknown_list_id, no_list_id }) {
  const note = ({ impressions, clicks }, cause) =>
    impressions + clicks > 0 &&
    quiet(
      `In no scenario, since ${cause}: ${counted(impressions, "impression")} and ${counted(clicks, "click")}.`,
    );
  return [
    note(no_list_id, "they had no list_id"),
    note(unknown_list_id, "their list_id was unknown"),
  ];
}

function report([totals, daily]) {
  const { rows, experiments } = totals;
  if (!rows.length) return [experiments.map(experimentCard), noTraffic(), uncredited(totals)];
  return [
    totalFigures(rows),
    experiments.map(experimentCard),
    trendsCard(daily),
    card("Totals by variant", variantTable(rows)),
    clickCards(rows),
    uncredited(totals),
  ];
}

/** Every scenario that is stored or had traffic, with the busiest first. */
async function scenarioNames(days) {
  const [{ scenarios }, { rows }] = await Promise.all([get("scenarios"), get("reports", { days })]);
  const busy = rows.toSorted((a, b) => b.impressions - a.impressions).map((one) => one.scenario);
  return [...new Set([...busy, ...scenarios.map(({ name }) => name)])];
}

export function reportsPage({ scenario, days = "30", metric = "clicks" }) {
  const query = { scenario, days, metric };
  const names = live(loadNames, pickers, Infinity);
  const view = live(loadReport, (data) => data && report(data), REFRESH_SECONDS);

  async function loadNames() {
    const known = await scenarioNames(days);
    query.scenario ??= known[0];
    view.refresh();
    return [...new Set([...known, query.scenario])];
  }
  function loadReport() {
    return (
      query.scenario &&
      Promise.all([get("reports", query), get("reports", { ...query, by: "day" })])
    );
  }
  function picker(key, name, options) {
    const onchange = ({ target }) => {
      query[key] = target.value;
      keep("reports", query);
      view.refresh();
    };
    return select(options, query[key], { "aria-label": name, onchange });
  }
  function pickers(scenarios) {
    return row(
      picker(
        "scenario",
        "Scenario",
        scenarios.map((name) => [name, `Scenario ${name}`]),
      ),
      picker("days", "Period", PERIODS),
      picker("metric", "Experiment's metric", METRICS),
    );
  }
  const summary =
    "What people did with the lists. Rates are for each list shown, and days are in UTC.";
  return div({ class: "page" }, pageHeading("Reports", summary, names), view);
}
