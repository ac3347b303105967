// Throughput, lag and latency, from the differences between the worker's running totals.

import { byId, element } from "./dom.js";

const READINGS = 60;
const RATE_READINGS = 3;
const SVG = "http://www.w3.org/2000/svg";
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 })
  .format;

let readings = [];

function rate(name) {
  const [first, last] = [readings.slice(-1 - RATE_READINGS)[0], readings.at(-1)];
  const perSecond = (1000 * (last[name] - first[name])) / (last.at - first.at) || 0;
  return [perSecond, compact(perSecond), `${compact(last[name])} in all`];
}

/** The bound that this share of the latencies among the readings kept were within. */
function latencyBound(share) {
  const [first, last] = [readings[0].latency, readings.at(-1).latency];
  const counts = last.map(({ count }, n) => count - first[n].count);
  const bucket = counts.findIndex((count) => count >= share * counts.at(-1));
  return counts.at(-1) ? (last[bucket].seconds ?? Infinity) : null;
}

function duration(seconds) {
  if (seconds === Infinity) return "long";
  return seconds < 1 ? `≤ ${1000 * seconds} ms` : `≤ ${seconds} s`;
}

function latency() {
  const [median, slowest] = [latencyBound(0.5), latencyBound(0.99)];
  if (median === null) return [0, "–", "no recent events"];
  return [Math.min(median, 1000), duration(median), `p99 ${duration(slowest)}`];
}

function level(name, note) {
  const value = readings.at(-1)[name];
  return [value, compact(value), note];
}

/** `read` gives a value to plot, the figure to show and a note. */
function gauge(id, title, read) {
  const [figure, note] = [element("strong"), element("p", { className: "quiet clipped" })];
  const [chart, line] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  chart.setAttribute("viewBox", `0 0 ${READINGS - 1} 30`);
  chart.setAttribute("preserveAspectRatio", "none");
  chart.ariaHidden = "true";
  chart.append(line);
  const text = [element("h2", { className: "clipped" }, title), figure, note];
  byId("gauges").append(element("div", { id, className: "card gauge" }, ...text, chart));

  let values = Array(READINGS).fill(0);
  return () => {
    const [value, figureText, noteText] = read();
    values = [...values.slice(1), value];
    const top = Math.max(...values) || 1;
    const points = values.map((y, x) => `${x},${29 - (26 * y) / top}`);
    line.setAttribute("d", `M-1,40 ${points.join(" ")} ${READINGS},40`);
    figure.textContent = figureText;
    note.textContent = noteText;
  };
}

const gauges = [
  gauge("events", "Events a second", () => rate("events")),
  gauge("lists", "Lists a second", () => rate("lists")),
  gauge("tags", "Tags a second", () => rate("tags")),
  gauge("lag", "Lag", () => level("lag", "records waiting")),
  gauge("latency", "Event to list, p50", latency),
  gauge("dead-letters", "Dead letters", () => level("dead_letters", "since the start")),
];

export function updateGauges(activity) {
  const hasRestarted = ["events", "lists", "tags"].some((n) => activity[n] < readings.at(-1)?.[n]);
  readings = [
    ...(hasRestarted ? [] : readings.slice(-READINGS)),
    { ...activity, at: performance.now() },
  ];
  for (const update of gauges) update();
}
