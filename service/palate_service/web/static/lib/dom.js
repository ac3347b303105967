// Building elements. Strings only ever become text nodes or attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";
const FOCUSABLE = "a, button, input, select, summary, textarea";

const isGiven = (value) => value !== false && value !== null && value !== undefined;
const nodesOf = (children) => children.flat(Infinity).filter(isGiven);

function filled(element, parts) {
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodesOf(parts));
  return element;
}

const builders = (create) =>
  new Proxy(
    {},
    {
      get:
        (_, tag) =>
        (...parts) =>
          filled(create(tag), parts),
    },
  );

/** `html.p({ class: "quiet" }, "text", [more])`. Children that are null or false are left out. */
export const html = builders((tag) => document.createElement(tag));
export const svg = builders((tag) => document.createElementNS(SVG, tag));

export const byId = (id) => document.getElementById(id);

/** A user's text, isolated so that its direction cannot reorder its neighbours. */
export const userText = (text) => html.bdi(text);

/** An id or a name. Quotes show any white space that would make it look like another. */
export const userName = (name) =>
  userText(/^\s|\s$|\s\s/.test(name) ? JSON.stringify(name).replaceAll(" ", "␣") : name);

/** Replace the children. The focus stays on its element, or on the one that takes its place. */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const place = [...parent.querySelectorAll(FOCUSABLE)].indexOf(focused);
  parent.replaceChildren(...nodesOf(children));
  if (place < 0) return;
  const choices = [...parent.querySelectorAll(FOCUSABLE)];
  const next = focused.isConnected ? focused : (choices[place] ?? choices.at(-1));
  next?.focus({ preventScroll: true });
}

const drawnFrom = new WeakMap();

/** Draw again only if the data has changed, so that polling disturbs no selection. */
export function redraw(parent, data, draw) {
  const fingerprint = JSON.stringify([data]);
  if (drawnFrom.get(parent) === fingerprint) return;
  fill(parent, draw(data));
  drawnFrom.set(parent, fingerprint);
}
