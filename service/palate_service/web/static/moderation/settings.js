// A model's live settings.

import { put } from "../lib/api.js";
import { fill, html } from "../lib/dom.js";
import { combined, condition, flag, group, mapping, number, rows, text } from "../lib/forms.js";
import { action, live, outcomeLine } from "../lib/live.js";
import { row } from "../lib/widgets.js";
import { modelNamed, modelPath } from "./teaching.js";

const { button, form, h2 } = html;

const threshold = group({ key: text("Label"), value: number("Sure from", { min: 0, max: 1 }) });
const rule = group({ where: condition("Messages where"), label: text("Get the label") });
const settingsEditor = combined(
  group({
    base: text("Base model", { placeholder: "None", hint: "This model also learns its examples" }),
    max_age_days: number("Forget labels after", { placeholder: "Never", hint: "Days" }),
  }),
  group(
    {
      multi_label: flag("A message may have several labels"),
      thresholds: mapping(
        rows(
          "Thresholds",
          "threshold",
          threshold,
          "The confidence, from 0 to 1, from which a label is sure.",
        ),
      ),
      rules: rows(
        "Rules",
        "rule",
        rule,
        "The first that holds gives the label, whatever the model says. Such as: sender == 'boss@example.com'",
      ),
    },
    "stack",
  ),
);

function settingsForm({ name, settings }) {
  const [editor, outcome] = [settingsEditor(settings), outcomeLine()];
  const save = () => put(modelPath(name), editor.read()).then(() => "Saved.");
  return form(
    {
      class: "card stack narrow",
      "aria-label": "Model settings",
      oninput: () => fill(outcome),
      onsubmit: action(outcome, save),
    },
    h2("Model settings"),
    editor.node,
    row(button({ class: "primary" }, "Save")),
    outcome,
  );
}

export const modelSettings = (model) => live(() => modelNamed(model), settingsForm, Infinity);
