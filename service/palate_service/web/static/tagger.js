// A typed message: its tag and evidence, and teaching its right label.

import { action, ask, post, refresher } from "./api.js";
import { bars, byId, counted, element, percent, quoted, redraw, say } from "./dom.js";

const SHOWN_SCORES = 5;
const errorLine = byId("tagger-error");

let models = new Map();

const message = () => ({ text: byId("message").value, model: byId("model").value });
const options = (values) => values.map((value) => new Option(value, value));

function verdict({ label, confidence, sure, reason }) {
  if (label === null) return [`No tag yet: ${reason}.`];
  const name = element("strong", { className: sure ? "" : "unsure" }, element("bdi", {}, label));
  return [
    name,
    ` ${percent(confidence)}, ${sure ? "sure" : "not sure"}${reason ? `: ${reason}` : ""}`,
  ];
}

function describeModel() {
  const examples = models.get(byId("model").value) ?? {};
  const total = Object.values(examples).reduce((sum, count) => sum + count, 0);
  redraw(byId("labels"), Object.keys(examples), options);
  if (!total)
    return "No labels yet. Type a message and teach its label, or run: palate import labels FILE";
  return `This model has ${counted(total, "example")} of ${counted(Object.keys(examples).length, "label")}.`;
}

function showTag(tag) {
  const description = describeModel();
  say(byId("no-tag"), tag ? "" : description);
  byId("tag-view").hidden = !tag;
  if (!tag) return;
  const scores = Object.entries(tag.scores).sort(([, a], [, b]) => b - a);
  redraw(byId("verdict"), tag, verdict);
  redraw(byId("scores"), scores.slice(0, SHOWN_SCORES), (rows) => bars(rows, percent));
  redraw(byId("evidence"), tag.evidence ?? [], (words) =>
    words.map((word) => element("li", { className: "clipped" }, quoted(word))),
  );
  byId("evidence-view").hidden = !tag.evidence?.length;
}

const refreshTag = refresher(
  errorLine,
  () => message().text.trim() && post("classify", message()),
  showTag,
);

async function teach() {
  const [taught, label] = [message(), byId("label").value.trim()];
  // Asked afresh, because the tag on show may be a keystroke behind.
  const { message_id } = await post("classify", taught);
  await post("labels", { ...taught, message_id, label });
  const undo = action(errorLine, async () => {
    await ask("DELETE", "labels/-", { message_id, model: taught.model });
    byId("taught").replaceChildren("Unlearned.");
    byId("label").focus();
  });
  byId("label").value = "";
  const button = element("button", { className: "small", onclick: undo }, "Undo");
  byId("taught").replaceChildren("Taught as ", quoted(label), button);
}

byId("label-form").onsubmit = action(errorLine, teach);
byId("message").oninput = byId("model").onchange = () => {
  byId("taught").replaceChildren();
  refreshTag();
};

export async function updateTagger(stats) {
  models = new Map(Object.entries(stats.models));
  // The choice must not change under a message that is being taught.
  const chosen = byId("message").value ? byId("model").value : "";
  const names = [...new Set([...models.keys(), chosen])].filter(Boolean).sort();
  const preferred = [byId("model").value, "default"].find((name) => names.includes(name));
  redraw(byId("model"), names.length ? names : ["default"], options);
  if (preferred) byId("model").value = preferred;
  await refreshTag();
}
