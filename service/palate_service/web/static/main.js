// The page's heartbeat: read the worker's state, then let each panel catch up.

import { action, get, keepToken } from "./api.js";
import { byId, counted, pause, say } from "./dom.js";
import { updateGauges } from "./gauges.js";
import { updateReader } from "./reader.js";
import { updateTagger } from "./tagger.js";

const BEAT_MILLISECONDS = 1000;

function showState(name, problem = "") {
  say(byId("state"), name);
  say(byId("problem"), problem);
  byId("state").classList.toggle("ready", name === "Ready");
}

function showSummary({ prefix, ranking, items, users, workers }) {
  const parts = [`prefix ${prefix}`, `${ranking} ranking`, counted(items, "item")];
  if (users !== null) parts.push(counted(users, "user"));
  if (workers > 1) parts.push(`activity of one of ${workers} workers`);
  say(byId("summary"), parts.join(" · "));
}

async function logIn() {
  showState("Locked");
  byId("main").hidden = true;
  byId("login").hidden = false;
  byId("token").focus();
  await new Promise((resume) => (byId("login").onsubmit = action(byId("login-error"), resume)));
  keepToken(byId("token").value.trim());
  byId("token").value = "";
}

async function beat() {
  const stats = await get("stats");
  byId("login").hidden = true;
  byId("main").hidden = false;
  showState(stats.problems.length ? "Not ready" : "Ready", stats.problems.join(" "));
  showSummary(stats);
  updateGauges(stats.activity);
  await Promise.all([updateReader(stats), updateTagger(stats)]);
}

for (;;) {
  try {
    if (!document.hidden) await beat();
  } catch (error) {
    if (error.status === 401) {
      byId("login-error").textContent = byId("login").hidden ? "" : "That is not the token.";
      await logIn();
      continue;
    }
    showState("Unreachable", error.message);
  }
  await pause(BEAT_MILLISECONDS);
}
