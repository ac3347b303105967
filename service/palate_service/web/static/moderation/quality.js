// How well a model tags live messages.

import { get } from "../lib/api.js";
import { intervalBar } from "../lib/charts.js";
import { html, userName } from "../lib/dom.js";
import { count, NO_VALUE, percent } from "../lib/format.js";
import { live } from "../lib/live.js";
import { card, dataTable, empty, figure, quiet, row, select } from "../lib/widgets.js";
import { modelPath } from "./teaching.js";

const { div, section, small } = html;

const PERIODS = [
  ["1", "Today"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
];

function measured(interval) {
  const { estimate, low, high } = interval;
  if (!Number.isFinite(estimate)) return NO_VALUE;
  return [
    percent(estimate),
    " ",
    small(`${percent(low)} to ${percent(high)}`),
    intervalBar(interval, 0, 1),
  ];
}

function qualityView({ tagged, sure_share, reviewed, volunteered, labels }) {
  if (!labels.length) return empty("This model has tagged nothing in this period.");
  const Label = ({ label }) => userName(label);
  return [
    section(
      { class: "figures" },
      figure("Tagged", count(tagged), "messages"),
      figure("Sure", percent(sure_share), "of the tags"),
      figure("Reviewed", count(reviewed), "labels given in review"),
      figure("Volunteered", count(volunteered), "labels given elsewhere"),
    ),
    card(
      "By label",
      quiet(
        "Precision is how often the tag is right, and recall how many such messages get it. Both come from reviewed messages, weighted to stand for all messages, with 95% intervals. A dash means that too few have been reviewed.",
      ),
      dataTable("Quality by label", labels, {
        Label,
        Tagged: (one) => count(one.tagged),
        Sure: (one) => percent(one.sure_share),
        Precision: (one) => measured(one.precision),
        "Precision when sure": (one) => measured(one.sure_precision),
        Recall: (one) => measured(one.recall),
      }),
    ),
    volunteered > 0 &&
      card(
        "By volunteered labels",
        quiet("People mostly report mistakes, so these figures lean low."),
        dataTable("Quality by volunteered labels", labels, {
          Label,
          Precision: (one) => measured(one.volunteered.precision),
          Recall: (one) => measured(one.volunteered.recall),
        }),
      ),
  ];
}

export function liveQuality(model) {
  const period = select(PERIODS, "7", { "aria-label": "Period", onchange: () => view.refresh() });
  const view = live(
    () => get(`${modelPath(model)}/quality`, { days: period.value }),
    qualityView,
    3,
  );
  return div({ class: "stack" }, row(period), view);
}
