// Charts. Positions are percentages, so they fit any width without being drawn again.

import { html, svg, userName } from "./dom.js";

const { div, li, span, ul } = html;
const { circle, g, line, text, title } = svg;

export const DAY = 86_400_000;
const COLOURS = 6;
const MOST_DOTS = 45;

const at = (share) => `${(100 * share).toFixed(2)}%`;
const colour = (n) => ({ "--series": `var(--series-${n % COLOURS})` });
const dayName = (time) =>
  new Date(time).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

/** The smallest round number that is at least this large, and whose half is round too. */
function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

export const legend = (names, ...others) =>
  ul(
    { class: "legend" },
    names.map((name, n) => li(colour(n), userName(name))),
    others,
  );

/**
 * A line for each of `series`, which are { name, values } with a value or null for each of `days`.
 * `marks` are { time, note }. Days and times are epoch milliseconds.
 */
export function lineChart(name, { days, series, marks, format, leastTop = 0 }) {
  const top = roundedUp(Math.max(leastTop, ...series.flatMap(({ values }) => values)) || 1);
  const x = (time) => at((time - days[0]) / (days.length * DAY));
  const [noon, y] = [(n) => x(days[n] + DAY / 2), (value) => at(1 - value / top)];

  const gridLine = (value) => [
    line({ class: "grid", x1: 0, x2: "100%", y1: y(value), y2: y(value) }),
    text({ x: -6, y: y(value), dy: 4, "text-anchor": "end" }, format(value)),
  ];
  const dayLabel = (time, where, anchor) =>
    text({ x: where, y: "100%", dy: 18, "text-anchor": anchor }, dayName(time));
  const mark = ({ time, note }) =>
    g(
      { class: "mark" },
      title(note),
      line({ x1: x(time), x2: x(time), y1: 0, y2: "100%" }),
      circle({ cx: x(time), r: 4 }),
    );
  function plotted({ name, values }, index) {
    const point = (value, n) => {
      const previous = values[n - 1] ?? null;
      const radius = days.length > MOST_DOTS ? 1.5 : 2.5;
      return [
        previous !== null && line({ x1: noon(n - 1), y1: y(previous), x2: noon(n), y2: y(value) }),
        circle(
          { cx: noon(n), cy: y(value), r: radius },
          title(`${dayName(days[n])}, ${name}: ${format(value)}`),
        ),
      ];
    };
    return g(
      { class: "series", ...colour(index) },
      values.map((value, n) => value !== null && point(value, n)),
    );
  }
  const plot = svg.svg(
    { role: "img", "aria-label": `${name} by day` },
    [0, top / 2, top].map(gridLine),
    [dayLabel(days[0], 0, "start"), dayLabel(days.at(-1), "100%", "end")],
    marks.map(mark),
    series.map(plotted),
  );
  return div({ class: "chart" }, plot);
}

/** An estimate and its interval on a scale from `least` to `most`. A null end is unbounded. */
export function intervalBar({ estimate, low, high }, least, most) {
  const place = (value) => at((Math.min(most, Math.max(least, value)) - least) / (most - least));
  const ends = { "--low": place(low ?? least), "--high": place(high ?? most) };
  const marks = { "--estimate": place(estimate ?? most), "--zero": place(0) };
  return span({ class: "interval", "aria-hidden": "true", ...ends, ...marks }, span());
}
