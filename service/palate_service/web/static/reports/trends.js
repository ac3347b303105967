// A scenario's figures day by day, with a line for each variant and a mark at each change.

import { DAY, legend, lineChart } from "../lib/charts.js";
import { html } from "../lib/dom.js";
import { compact, dateTime, decimal, percent } from "../lib/format.js";
import { card } from "../lib/widgets.js";

const { div, h3, li } = html;

const FEWEST_DAYS = 7;
const COUNT = { format: compact, idle: 0, leastTop: 2 };
// `idle` is the value of a day with no traffic. A rate has none.
const MEASURES = {
  click_through: { title: "Click-through", format: percent },
  conversion: { title: "Conversion", format: percent, needs: "purchases" },
  revenue_per_user: { title: "Revenue for each user", format: decimal, needs: "revenue" },
  impressions: { title: "Lists shown", ...COUNT },
  users: { title: "Users", ...COUNT },
  coverage: { title: "Catalog shown", format: percent },
};

export const variantName = (variant) => variant ?? "no variant";

/** The days of the report, without a long empty stretch before its first traffic. */
function daysOf({ first_day, last_day, rows }) {
  const last = Date.parse(last_day);
  const firstBusy = Math.min(
    last - (FEWEST_DAYS - 1) * DAY,
    ...rows.map(({ day }) => Date.parse(day)),
  );
  const first = Math.max(Date.parse(first_day), firstBusy);
  return Array.from({ length: 1 + (last - first) / DAY }, (_, n) => first + n * DAY);
}

/** `report` has a row for each variant and day. */
export function trendsCard(report) {
  const { rows, changes } = report;
  const days = daysOf(report);
  const variants = [...Map.groupBy(rows, ({ variant }) => variant ?? null)];
  const names = variants.map(([variant]) =>
    variants.length > 1 || variant ? variantName(variant) : "all users",
  );
  const marks = changes
    .map(({ revision, changed_at }) => ({
      time: Date.parse(changed_at),
      note: `Revision ${revision}, ${dateTime(changed_at)}`,
    }))
    .filter(({ time }) => time >= days[0]);

  function chart([key, { title, idle = null, ...scale }]) {
    const series = variants.map(([, own], n) => {
      const byDay = new Map(own.map((row) => [Date.parse(row.day), row[key]]));
      return { name: names[n], values: days.map((day) => byDay.get(day) ?? idle) };
    });
    return div(h3(title), lineChart(title, { days, series, marks, ...scale }));
  }
  const measures = Object.entries(MEASURES).filter(
    ([, { needs }]) => !needs || rows.some((row) => row[needs]),
  );
  return card(
    "Day by day",
    legend(names, marks.length > 0 && li({ class: "mark" }, "scenario changed")),
    div({ class: "charts" }, measures.map(chart)),
  );
}
