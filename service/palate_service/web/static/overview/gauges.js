// Throughput, lag and latency, from the differences between the worker's running totals.

import { html, svg } from "../lib/dom.js";
import { compact, NO_VALUE } from "../lib/format.js";
import { live } from "../lib/live.js";
import { figure } from "../lib/widgets.js";

const READINGS = 60;
const RATE_READINGS = 3;

let readings = [];
let gauges = [];

function rate(name) {
  const [first, last] = [readings.slice(-1 - RATE_READINGS)[0], readings.at(-1)];
  const value = (1000 * (last[name] - first[name])) / (last.at - first.at) || 0;
  return { value, text: compact(value), note: `${compact(last[name])} since the start` };
}

function level(name, note) {
  const value = readings.at(-1)[name];
  return { value, text: compact(value), note };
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
  if (median === null) return { value: 0, text: NO_VALUE, note: "no recent events" };
  const note = `median; 99% ${duration(slowest)}`;
  return { value: Math.min(median, 1000), text: duration(median), note };
}

const GAUGES = {
  "Events a second": () => rate("events"),
  "Lists a second": () => rate("lists"),
  "Tags a second": () => rate("tags"),
  "Event to list": latency,
  Lag: () => level("lag", "records waiting"),
  "Dead letters": () => level("dead_letters", "records refused"),
};

/** Called on every page, so that the last minute is there when the overview opens. */
export function recordActivity(activity) {
  const hasRestarted = ["events", "lists", "tags"].some((n) => activity[n] < readings.at(-1)?.[n]);
  const kept = hasRestarted ? [] : readings.slice(-READINGS);
  readings = [...kept, { ...activity, at: performance.now() }];
  gauges = Object.entries(GAUGES).map(([title, read], n) => {
    const { value, text, note } = read();
    const earlier = gauges[n]?.values.slice(1 - READINGS) ?? [];
    return { title, text, note, values: [...earlier, value] };
  });
}

function gauge({ title, text, note, values }) {
  const top = Math.max(...values) || 1;
  const start = READINGS - values.length;
  const points = values.map((value, n) => `${start + n},${29 - (26 * value) / top}`);
  const line = svg.path({ d: `M${start - 1},40  ${points.join(" ")} ${READINGS},40` });
  const box = { viewBox: `0 0 ${READINGS - 1} 30`, preserveAspectRatio: "none" };
  const tile = figure(title, text, note);
  tile.append(svg.svg({ class: "sparkline", "aria-hidden": "true", ...box }, line));
  return tile;
}

export const activityGauges = () =>
  live(
    () => gauges,
    () => html.section({ class: "figures", "aria-label": "Activity" }, gauges.map(gauge)),
  );
