// The frame around the pages: navigation, logging in, and the heartbeat that keeps them current.

import { currentAddress, link } from "./lib/address.js";
import { ask, forgetToken, hasToken, keepToken, pause } from "./lib/api.js";
import { byId, fill, html, redraw } from "./lib/dom.js";
import { liveParts, stats } from "./lib/live.js";
import { card, field, navLinks, quiet } from "./lib/widgets.js";
import { moderationPage } from "./moderation/page.js";
import { recordActivity } from "./overview/gauges.js";
import { overviewPage } from "./overview/page.js";
import { reportsPage } from "./reports/page.js";
import { scenariosPage } from "./scenarios/page.js";
import { usersPage } from "./users/page.js";

const { button, details, form, input, li, p, summary, ul } = html;

// A worker that hangs is noticed within the sum of these.
const [BEAT_SECONDS, ANSWER_SECONDS] = [1, 3];
const REFUSALS = {
  401: "That is not the token.",
  403: "That token is for an application. Use an administrator's or a moderator's.",
};
const PAGES = new Map([
  ["overview", { title: "Overview", build: overviewPage }],
  ["users", { title: "Users and items", build: usersPage }],
  ["scenarios", { title: "Scenarios", build: scenariosPage }],
  ["reports", { title: "Reports", build: reportsPage }],
  ["moderation", { title: "Moderation", build: moderationPage }],
]);

// The names of the pages that the token may use, once it is known.
let pages = null;
let answeredAt = null;

function showPage() {
  const { page, choices } = currentAddress();
  const name = pages.includes(page) ? page : pages[0];
  const links = pages.map((other) => [link(other), PAGES.get(other).title]);
  document.title = `${PAGES.get(name).title} · Palate`;
  fill(byId("pages"), navLinks(links, link(name)));
  byId("main").replaceChildren(PAGES.get(name).build(choices));
  byId("main").querySelector("h1").focus();
}

/** However many things are wrong, the page has one message. */
function showState(state, problems = []) {
  const hasRecovered = !problems.length && byId("problem").hasChildNodes();
  if (hasRecovered) document.querySelectorAll(".outcome.outage").forEach((line) => fill(line));
  byId("state").className = `badge ${state === "Ready" ? "good" : "bad"}`;
  byId("main").classList.toggle("stale", state === "Unreachable");
  redraw(byId("state"), state, () => state);
  redraw(byId("problem"), problems, ([first, ...others]) => [
    first && p(first),
    others.length > 0 && details(summary("Details"), ul(others.map((other) => li(other)))),
  ]);
}

function currentProblems() {
  if (stats.problems.length) return stats.problems;
  if (stats.users === null) return ["Redis does not answer."];
  const outage = liveParts().find((part) => part.outage)?.outage;
  return outage ? [outage] : [];
}

function logIn(refusal) {
  const token = input({ type: "password", autocomplete: "off", required: true });
  const login = form(
    { id: "login" },
    card(
      "This worker needs a token",
      field("Token", token),
      quiet("Whoever runs Palate has it in the settings. It is kept in this tab only."),
      p({ class: "error", role: "alert" }, refusal),
      button({ class: "primary" }, "Open"),
    ),
  );
  pages = null;
  byId("log-out").hidden = true;
  showState("Locked");
  fill(byId("pages"));
  fill(byId("main"), login);
  token.focus();
  return new Promise((resume) => {
    login.onsubmit = (event) => {
      event.preventDefault();
      resume(keepToken(token.value.trim()));
    };
  });
}

async function openPages() {
  const { role } = await ask("GET", "role", { seconds: ANSWER_SECONDS });
  pages = role === "moderator" ? ["moderation"] : [...PAGES.keys()];
  byId("log-out").hidden = !hasToken();
  showPage();
}

async function beat() {
  try {
    Object.assign(stats, await ask("GET", "stats", { seconds: ANSWER_SECONDS }));
    if (!pages) await openPages();
  } catch (error) {
    if (error.status in REFUSALS) return logIn(hasToken() && REFUSALS[error.status]).then(beat);
    const age = answeredAt
      ? ` The figures are from ${answeredAt.toLocaleTimeString("en-GB")}.`
      : "";
    return showState("Unreachable", [error.message + age]);
  }
  answeredAt = new Date();
  recordActivity(stats.activity);
  redraw(byId("prefix"), stats.prefix, () => stats.prefix);
  const problems = currentProblems();
  showState(problems.length ? "Not ready" : "Ready", problems);
  for (const part of liveParts()) part.poll();
}

window.onhashchange = () => pages && showPage();
byId("log-out").onclick = () => {
  forgetToken();
  location.reload();
};
for (;;) {
  if (!document.hidden) await beat();
  await pause(1000 * BEAT_SECONDS);
}
