// The pieces that pages are made of.

import { html } from "./dom.js";
import { count, decimal } from "./format.js";

const { a, button, code, dialog, div, form, h1, h2, label, li, nav, option, p, pre } = html;
const { section, small, span, strong, table, tbody, td, th, thead, tr, ul } = html;

export const quiet = (...text) => p({ class: "quiet" }, text);
export const empty = (...parts) => div({ class: "empty stack" }, parts);
export const row = (...parts) => div({ class: "row" }, parts);
export const badge = (text, tone = "") => span({ class: `badge ${tone}` }, text);
export const commands = (...lines) => pre(code(lines.join("\n")));

/** A button that never submits its form. */
export const plainButton = (text, onclick, attributes = {}) =>
  button({ type: "button", onclick, ...attributes }, text);

export const pageHeading = (title, summary, ...controls) =>
  div({ class: "heading" }, div(h1({ tabindex: -1 }, title), quiet(summary)), row(controls));

export const card = (title, ...parts) =>
  section({ class: "card stack", "aria-label": title }, h2(title), parts);

export const figure = (title, value, note) =>
  div({ class: "card figure" }, h2(title), strong(value), note && quiet(note));

export function field(title, control, hint) {
  control.ariaLabel = title; // or the hint would be read as part of the name
  return label({ class: "field" }, span(title), control, hint && small(hint));
}

export const checkbox = (title, attributes) =>
  label({ class: "check" }, html.input({ type: "checkbox", ...attributes }), title);

export const textInput = (attributes) =>
  html.input({ autocomplete: "off", spellcheck: "false", ...attributes });

/** `options` are [value, text] pairs. */
export const select = (options, chosen, attributes = {}) =>
  html.select(
    attributes,
    options.map(([value, text]) => option({ value, selected: value === chosen }, text)),
  );

/** `links` are [address, text] pairs. */
export const navLinks = (links, current) =>
  links.map(([href, text]) => a({ href, "aria-current": href === current && "page" }, text));

export const tabs = (name, links, current) =>
  nav({ class: "tabs", "aria-label": name }, navLinks(links, current));

/** Rows of [name, value] as bars. A negative value has its own colour. */
export function bars(name, rows, format = decimal) {
  const largest = Math.max(...rows.map(([, value]) => Math.abs(value))) || 1;
  const bar = ([text, value]) =>
    li(
      { class: value < 0 && "negative", "--share": `${(100 * Math.abs(value)) / largest}%` },
      span(text),
      span(format(value)),
    );
  return ul({ class: "bars", "aria-label": name }, rows.map(bar));
}

/** `columns` maps each heading to the function that gives its cell. The first names the row. */
export function dataTable(name, rows, columns) {
  const cells = (data) =>
    Object.entries(columns).map(([heading, cell], n) =>
      n ? td({ "data-heading": heading }, cell(data)) : th({ scope: "row" }, cell(data)),
    );
  return table(
    { "aria-label": name },
    thead(tr(Object.keys(columns).map((heading) => th({ scope: "col" }, heading)))),
    tbody(rows.map((data) => tr(cells(data)))),
  );
}

/** `total` is a lower bound unless it is `complete`. `turnTo` takes the new offset. */
export function pager({ offset, size, total, complete = true }, turnTo) {
  const end = Math.min(offset + size, total);
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  const step = (text, to, isPossible) =>
    plainButton(text, () => isPossible && turnTo(to), { "aria-disabled": String(!isPossible) });
  return div(
    { class: "pager" },
    quiet(`${count(offset + 1)}–${count(end)} of ${complete ? "" : "at least "}${count(total)}`),
    total > size &&
      row(step("Previous", Math.max(0, offset - size), offset > 0), step("Next", end, end < total)),
  );
}

/** Show a modal dialog. Resolves, once it is closed, to the value of the button that closed it. */
export function showDialog(title, content, buttons = [button("Close")]) {
  const parts = [h2({ tabindex: -1 }, title), content, div({ class: "row end" }, buttons)];
  const box = dialog(
    { class: "card", "aria-label": title },
    form({ method: "dialog", class: "stack" }, parts),
  );
  document.querySelector("main").append(box);
  box.showModal();
  return new Promise((resolve) => {
    box.onclose = () => {
      box.remove();
      resolve(box.returnValue);
    };
  });
}

/** Ask before something that cannot be undone. */
export async function isConfirmed(question, consequence, verb) {
  const buttons = [
    button({ autofocus: true }, "Cancel"),
    button({ class: "danger", value: "yes" }, verb),
  ];
  return (await showDialog(question, p(consequence), buttons)) === "yes";
}
