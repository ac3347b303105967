// An experiment's result: the worker's sentence, and each variant's lift.

import { intervalBar } from "../lib/charts.js";
import { html, userName } from "../lib/dom.js";
import { count, dateTime, decimal, percent, signedPercent } from "../lib/format.js";
import { badge, card, dataTable, quiet } from "../lib/widgets.js";

const { p } = html;

export function verdict({ summary, winner, split_mismatch }) {
  const tone = split_mismatch ? "bad" : winner ? "good" : "";
  return p({ class: `verdict ${tone}` }, summary);
}

const range = ({ low, high }) =>
  Number.isFinite(high)
    ? `${signedPercent(low)} to ${signedPercent(high)}`
    : `${signedPercent(low)} or more`;

export function experimentCard(experiment) {
  const { variants, control, winner, metric, started_at } = experiment;
  const ends = variants.flatMap(({ lift }) => (lift ? Object.values(lift) : []));
  const reach = 1.15 * Math.max(0.05, ...ends.map(Math.abs));
  const table = dataTable("Variants", variants, {
    Variant: ({ variant }) => [
      userName(variant),
      " ",
      variant === winner && badge("winner", "good"),
    ],
    Share: ({ share }) => percent(share),
    Users: ({ users }) => count(users),
    [`${metric[0].toUpperCase()}${metric.slice(1)} for each user`]: ({ mean }) => decimal(mean),
    Lift: ({ variant, lift }) =>
      lift ? signedPercent(lift.estimate) : variant === control ? "control" : "too few users",
    "95% interval": ({ lift }) => lift && [range(lift), intervalBar(lift, -reach, reach)],
  });
  const note = `Since ${dateTime(started_at)}. The intervals stay valid however often you look.`;
  return card("Experiment", verdict(experiment), table, quiet(note));
}
