// Parts of a page that follow the worker, and buttons that change something in it.

import { Outage } from "./api.js";
import { fill, html, redraw } from "./dom.js";

const { div, p } = html;

/** The worker's latest `GET /v1/stats`. A page is only built once there is one. */
export const stats = {};

/**
 * An element that shows `draw(await load())`. It loads at once, every `seconds`, and on `refresh()`.
 * An outage only marks it as stale, since the page has one message for all such parts.
 */
export function live(load, draw, seconds = 1) {
  const [error, content] = [p({ class: "error", role: "alert" }), div({ class: "stack" })];
  const part = div({ class: "live" }, error, content);
  let [latest, dueAt] = [0, Infinity];

  part.refresh = async () => {
    const request = ++latest;
    dueAt = Infinity;
    const [{ value, reason: failure }] = await Promise.allSettled([(async () => load())()]);
    if (request !== latest) return;
    part.outage = failure instanceof Outage ? failure.message : null;
    part.classList.toggle("stale", Boolean(failure));
    redraw(error, failure && !part.outage ? failure.message : "", (text) => text);
    dueAt = performance.now() + (part.outage ? 0 : 1000 * (seconds - 0.5));
    if (!failure) redraw(content, value, draw);
  };
  part.poll = () => performance.now() >= dueAt && part.refresh();
  part.refresh();
  return part;
}

export const liveParts = (within = document) => [...within.querySelectorAll(".live")];
export const refreshAll = (within) => Promise.all(liveParts(within).map((part) => part.refresh()));

/** The line, beside a button, that says how its action went. */
export const outcomeLine = () => p({ class: "outcome", role: "status" });

/** An event handler that does `work`, and shows in `outcome` what it returns or why it failed. */
export function action(outcome, work) {
  return async (event) => {
    event?.preventDefault();
    // By the second half of a double click, another row may be under the pointer.
    if (event?.detail > 1 || outcome.ariaBusy) return;
    outcome.className = "outcome";
    outcome.ariaBusy = "true";
    fill(outcome);
    try {
      fill(outcome, await work(event));
    } catch (error) {
      const isOutage = error instanceof Outage;
      outcome.className = `outcome error${isOutage ? " outage" : ""}`;
      fill(outcome, isOutage ? "Not confirmed. Try again when Palate is ready." : error.message);
      outcome.scrollIntoView({ block: "nearest" });
    } finally {
      outcome.ariaBusy = null;
    }
  };
}
