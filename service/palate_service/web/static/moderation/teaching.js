// Giving a message its label, and taking that back.

import { get, post } from "../lib/api.js";
import { html, userName } from "../lib/dom.js";
import { action } from "../lib/live.js";
import { showDialog, textInput } from "../lib/widgets.js";

const { button, form, p, strong } = html;

export const modelPath = (model) => `models/${encodeURIComponent(model)}`;

/** A model that has no label yet is an empty one. */
export async function modelNamed(name) {
  const { models } = await get("models");
  return models.find((model) => model.name === name) ?? { name, examples: {}, settings: {} };
}

/** In a model that allows several labels, commas separate them. */
export const typedNames = (text, model) =>
  model.settings.multi_label ? text.split(/\s*,\s*/).filter(Boolean) : [text];

function askAboutSimilar(typed, known) {
  const question = p(
    "This model already has ",
    strong(userName(known)),
    ". Another spelling would become a separate label, and take tags from it.",
  );
  return showDialog("Did you mean the label that exists?", question, [
    button("Cancel"),
    button({ value: "new" }, "Add ", userName(typed)),
    button({ value: "known", class: "primary", autofocus: true }, "Use ", userName(known)),
  ]);
}

/** Resolves to the names that were taught, or to null if the moderator thought better of it. */
export async function teach(message, names, model) {
  const labels = model.settings.multi_label ? { labels: names } : { label: names[0] };
  try {
    await post("labels", { ...message, ...labels, model: model.name });
    return names;
  } catch (error) {
    const known = error.answer?.similar;
    if (!known) throw error;
    const typed = names.find((name) => !Object.hasOwn(model.examples, name)) ?? names[0];
    const choice = await askAboutSimilar(typed, known);
    if (choice === "new") return teach({ ...message, allow_similar: true }, names, model);
    return choice === "known"
      ? teach(
          message,
          names.map((name) => (name === typed ? known : name)),
          model,
        )
      : null;
  }
}

/** The label that the last one replaced comes back. */
export const undoLabel = (message_id, model) => post("labels/undo", { message_id, model });

/** A field for a label's name. `work` takes the name, and says in `outcome` how it went. */
export function labelForm(title, verb, outcome, work) {
  const name = textInput({
    "aria-label": title,
    placeholder: title,
    required: true,
    pattern: ".*\\S.*",
  });
  const onsubmit = action(outcome, async () => {
    const said = await work(name.value.trim());
    if (said) name.value = "";
    return said;
  });
  return form({ class: "joined", onsubmit }, name, button(verb));
}
