// Reviewing: one message at a time, with a key for each label.

import { get } from "../lib/api.js";
import { fill, html, userName, userText } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { action, live, outcomeLine } from "../lib/live.js";
import { card, empty, plainButton, quiet, row } from "../lib/widgets.js";
import { labelNames, messageView, tagView } from "./evidence.js";
import { labelForm, modelNamed, teach, typedNames, undoLabel } from "./teaching.js";

const { code, div, kbd, li, ol, p } = html;

const [NEXT_SHOWN, FETCHED, KEYED_LABELS, SNIPPET_LENGTH] = [6, 20, 9, 140];

/** The worker's queue as one moderator goes through it. */
class Queue {
  /** The message on show. Polling never replaces it, or a key could label one that was not read. */
  current = null;
  #labelled = [];
  #skipped = new Set();

  constructor(modelName) {
    this.modelName = modelName;
  }

  async load() {
    const hidden = () => new Set([...this.#skipped, ...this.#labelled.map((m) => m.message_id)]);
    const query = { model: this.modelName, k: FETCHED };
    let [page, unseen] = [null, []];
    for (let offset = 0; !page || (!unseen.length && offset < page.waiting); offset += FETCHED) {
      page = await get("review", { ...query, offset });
      const ids = hidden();
      unseen = page.messages.filter(({ message_id }) => !ids.has(message_id));
    }
    const current = (this.current ??= unseen[0] ?? null);
    const next = unseen.filter(({ message_id }) => message_id !== current?.message_id);
    const labelledAs =
      current && next.length === unseen.length ? await this.#labelOf(current) : null;
    return {
      current,
      labelledAs,
      next: next.slice(0, NEXT_SHOWN),
      waiting: page.waiting,
      skipped: this.#skipped.size,
    };
  }

  async #labelOf({ message_id }) {
    const { labels } = await get("labels", { model: this.modelName, message_id, k: 1 });
    return labels[0] ?? null;
  }

  markLabelled(message) {
    this.#labelled.push(message);
    this.current = null;
  }

  skip(message) {
    this.#skipped.add(message.message_id);
    this.current = null;
  }

  showSkipped() {
    this.#skipped.clear();
  }

  /** False if nothing was labelled here. */
  async undo() {
    const message = this.#labelled.at(-1);
    if (!message) return false;
    await undoLabel(message.message_id, this.modelName);
    this.current = this.#labelled.pop();
    return true;
  }
}

const keyButton = (key, text, onclick, attributes = {}) =>
  plainButton([kbd({ "aria-hidden": "true" }, key.toUpperCase()), " ", text], onclick, {
    "aria-keyshortcuts": key,
    ...attributes,
  });

/** A key presses the button that names it, unless the moderator is typing. */
function pressByKey(event) {
  const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.repeat;
  if (isTaken || event.target.closest("input, select, textarea, dialog")) return;
  const buttons = [...document.querySelectorAll("[aria-keyshortcuts]")];
  buttons.find((button) => button.ariaKeyShortcuts === event.key.toLowerCase())?.click();
}
document.addEventListener("keydown", pressByKey);

/** The likeliest labels, by name, so that a label keeps its key in a model that has few. */
function keyedLabels(scores, model) {
  const likeliest = Object.keys(scores).sort((a, b) => scores[b] - scores[a]);
  return [...new Set([...likeliest, ...Object.keys(model.examples)])].slice(0, KEYED_LABELS).sort();
}

function upNext({ next, waiting }) {
  const snippet = ({ text }) =>
    li(userText(text.length > SNIPPET_LENGTH ? `${text.slice(0, SNIPPET_LENGTH)}…` : text));
  return [
    quiet(`${counted(waiting, "message")} waiting, most useful first.`),
    ol({ class: "next" }, next.map(snippet)),
  ];
}

export function reviewTab(modelName) {
  const [queue, outcome] = [new Queue(modelName), outcomeLine()];
  // What the moderator sees, and the labels ticked so far in a model that allows several.
  let [shown, ticked] = [null, new Set()];

  async function moveOn(said) {
    ticked = new Set();
    await view.refresh();
    return said;
  }
  async function label(names) {
    const { current, model } = shown;
    if (!current) throw new Error("There is no message to label.");
    const taught = await teach({ message_id: current.message_id }, names, model);
    if (!taught) return null;
    queue.markLabelled(current);
    document.activeElement.closest("input")?.blur(); // so that the keys work again
    return moveOn(["Labelled as ", userName(taught.join(", ") || "none"), "."]);
  }
  const skip = action(outcome, () => moveOn(queue.skip(shown.current)));
  const undo = action(outcome, async () =>
    (await queue.undo()) ? moveOn("Undone.") : "There is nothing to undo.",
  );

  function labelButton(name, n) {
    const tick = () => {
      if (!ticked.delete(name)) ticked.add(name);
      view.refresh();
    };
    const [onclick, attributes] = shown.model.settings.multi_label
      ? [tick, { "aria-pressed": String(ticked.has(name)) }]
      : [action(outcome, () => label([name])), {}];
    return keyButton(String(n + 1), userName(name), onclick, attributes);
  }

  function nothingToReview({ skipped }) {
    const again = action(outcome, () => moveOn(queue.showSkipped()));
    return empty(
      p(
        "Nothing to review. Unsure messages arrive here from the messages topic, and from ",
        code("POST /v1/classify"),
        " with ",
        code('"review": true'),
        ".",
      ),
      skipped > 0 && row(plainButton(`Show ${counted(skipped, "skipped message")}`, again)),
    );
  }

  function draw(data) {
    const { current, labelledAs, model, names } = data;
    if (!current) return nothingToReview(data);
    return [
      messageView(current),
      labelledAs &&
        p(
          { class: "verdict" },
          "It has been labelled as ",
          userName(labelNames(labelledAs).join(", ")),
          " elsewhere. Skip it, or label it again.",
        ),
      tagView(current.tag),
      div(
        { class: "row keys" },
        names.map(labelButton),
        model.settings.multi_label &&
          keyButton(
            "d",
            "Done",
            action(outcome, () => label([...ticked])),
            { class: "primary" },
          ),
        keyButton("s", "Skip", skip),
      ),
    ];
  }

  async function load() {
    const [state, model] = await Promise.all([queue.load(), modelNamed(modelName)]);
    const names = keyedLabels(state.current?.tag.scores ?? {}, model);
    return { ...state, model, names, ticked: [...ticked] };
  }

  const upcoming = div({ class: "stack" });
  const view = live(load, (data) => {
    shown = data;
    fill(upcoming, upNext(data));
    return draw(data);
  });
  const other = labelForm("Another label", "Label", outcome, (name) =>
    label([...ticked, ...typedNames(name, shown.model)]),
  );
  return div(
    { class: "with-side after" },
    card("Review", view, div({ class: "heading" }, other, keyButton("u", "Undo", undo)), outcome),
    card("Up next", upcoming),
  );
}
