// Forms that edit JSON. An editor takes a value and gives { node, read }, where `read()` is the
// value as it now stands, or undefined if it is blank.

import { html } from "./dom.js";
import { checkbox, field, plainButton, select, textInput } from "./widgets.js";

const { details, div, fieldset, legend, small, summary } = html;

const typed =
  (attributes, parse, write = String) =>
  (title, { hint, ...others } = {}) =>
  (value) => {
    const written = value === undefined ? "" : write(value);
    const input = textInput({ ...attributes, ...others, value: written });
    const read = () => (input.value.trim() ? parse(input.value.trim()) : undefined);
    return { node: field(title, input, hint), read };
  };

export const text = typed({}, String);
export const condition = typed({ class: "code" }, String);
export const number = typed({ type: "number", step: "any" }, Number);
export const words = typed(
  {},
  (line) => line.split(/\s*,\s*/).filter(Boolean),
  (list) => list.join(", "),
);

/** `options` maps each value to its text. The empty value leaves the key out. */
export const choice = (title, options) => (value) => {
  const input = select(Object.entries(options), value ?? "");
  return { node: field(title, input), read: () => input.value || undefined };
};

export const flag = (title) => (value) => {
  const node = checkbox(title, { checked: Boolean(value) });
  return { node, read: () => node.control.checked || undefined };
};

/** An object. Keys that have no editor, or that nobody touched, keep their exact values. */
export const group =
  (editors, className = "fields") =>
  (value = {}) => {
    const parts = Object.entries(editors).map(([key, editor]) => {
      const { node, read } = editor(value[key] ?? undefined);
      return { key, node, read, atFirst: JSON.stringify(read()) };
    });
    const changes = () =>
      parts
        .filter(({ read, atFirst }) => JSON.stringify(read()) !== atFirst)
        .map(({ key, read }) => [key, read()]);
    return {
      node: div(
        { class: className },
        parts.map(({ node }) => node),
      ),
      read: () => ({ ...value, ...Object.fromEntries(changes()) }),
    };
  };

/** One object, edited by several editors in turn. */
export const combined =
  (...editors) =>
  (value = {}) => {
    const parts = editors.map((editor) => editor(value));
    const changesOf = ({ read }) =>
      Object.entries(read()).filter(([key, now]) => now !== value[key]);
    return {
      node: div(
        { class: "stack" },
        parts.map(({ node }) => node),
      ),
      read: () => ({ ...value, ...Object.fromEntries(parts.flatMap(changesOf)) }),
    };
  };

export const folded = (title, editor) => (value) => {
  const { node, read } = editor(value);
  return { node: details({ class: "folded" }, summary(title), node), read };
};

/** An array of objects, with buttons that add and remove rows. Blank rows are left out. */
export const rows =
  (title, noun, editor, hint) =>
  (values = []) => {
    const [list, readers] = [div({ class: "stack" }), new WeakMap()];
    function addRow(value) {
      const { node, read } = editor(value);
      const removeRow = () => {
        row.remove();
        adder.focus();
        list.dispatchEvent(new Event("input", { bubbles: true }));
      };
      const row = div(
        { class: "removable" },
        node,
        plainButton("×", removeRow, { "aria-label": `Remove the ${noun}` }),
      );
      readers.set(row, read);
      return list.appendChild(row);
    }
    const adder = plainButton(`Add a ${noun}`, () => addRow().querySelector("input").focus(), {
      class: "small",
    });
    values.forEach(addRow);
    function read() {
      const filled = [...list.children]
        .map((row) => readers.get(row)())
        .filter((row) => JSON.stringify(row) !== "{}");
      return filled.length ? filled : undefined;
    }
    return {
      node: fieldset({ class: "stack" }, legend(title), hint && small(hint), list, div(adder)),
      read,
    };
  };

/** An object of any keys, edited as rows of { key, value }. */
export const mapping =
  (rowsEditor) =>
  (object = {}) => {
    const { node, read } = rowsEditor(
      Object.entries(object).map(([key, value]) => ({ key, value })),
    );
    // A row that is half filled in is sent, so that the worker's error names it.
    const pairs = () => read()?.map(({ key = "", value = null }) => [key, value]);
    return { node, read: () => read() && Object.fromEntries(pairs()) };
  };
