// Building the page. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** One line of a user's text, isolated so that its direction cannot reorder its neighbours. */
export const quoted = (text, className = "") =>
  element("bdi", { className: `clipped ${className}`, title: text }, text);

/** Rows of [name, value] as bars. A negative value has its own colour. */
export function bars(rows, format = (value) => value.toFixed(2)) {
  const largest = Math.max(...rows.map(([, value]) => Math.abs(value))) || 1;
  return rows.map(([name, value]) => {
    const className = value < 0 ? "negative" : "";
    const bar = element("li", { className }, quoted(name), element("span", {}, format(value)));
    bar.style.setProperty("--share", percent(Math.abs(value) / largest));
    return bar;
  });
}

const drawnFrom = new WeakMap();

/** Draw again only if the data has changed, so that polling disturbs no focus or selection. */
export function redraw(parent, data, draw) {
  const fingerprint = JSON.stringify(data);
  if (drawnFrom.get(parent) !== fingerprint) {
    drawnFrom.set(parent, fingerprint);
    parent.replaceChildren(...draw(data));
  }
}

/** Set a text, and hide its element if there is none. */
export function say(parent, text) {
  redraw(parent, text, () => [text]);
  parent.hidden = !text;
}
