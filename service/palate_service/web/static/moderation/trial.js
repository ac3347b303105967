// A typed message: its tag and evidence, and teaching its right label.

import { post } from "../lib/api.js";
import { fill, html, userName } from "../lib/dom.js";
import { action, live, outcomeLine } from "../lib/live.js";
import { card, plainButton, quiet } from "../lib/widgets.js";
import { messageView, tagView } from "./evidence.js";
import { labelForm, modelNamed, teach, typedNames, undoLabel } from "./teaching.js";

const { div, textarea } = html;

export function messageTrial(modelName) {
  const outcome = outcomeLine();
  const oninput = () => {
    fill(outcome);
    result.refresh();
  };
  const typed = textarea({
    rows: 8,
    dir: "auto",
    "aria-label": "Message",
    placeholder: "Type or paste a message",
    oninput,
  });

  async function tagged() {
    const text = typed.value;
    return text.trim() ? { text, tag: await post("classify", { text, model: modelName }) } : null;
  }

  async function teachTyped(name) {
    // Asked afresh, because the tag on show may be a keystroke behind.
    const [message, model] = await Promise.all([tagged(), modelNamed(modelName)]);
    if (!message) throw new Error("Type a message first.");
    const { message_id } = message.tag;
    const names = typedNames(name, model);
    const taught = await teach({ message_id, text: message.text }, names, model);
    if (!taught) return null;
    const undo = action(outcome, () => undoLabel(message_id, modelName).then(() => "Undone."));
    return [
      "Taught as ",
      userName(taught.join(", ")),
      ". ",
      plainButton("Undo", undo, { class: "small" }),
    ];
  }

  const result = live(tagged, (message) =>
    message
      ? [messageView(message), tagView(message.tag)]
      : quiet("The tag and its evidence show here as you type."),
  );
  return div(
    { class: "halves" },
    card(
      "Try a message",
      typed,
      labelForm("The right label", "Teach", outcome, teachTyped),
      outcome,
    ),
    card("Its tag", result),
  );
}
