// The page and its choices are kept in the address, so that links and the back button work.

export function link(page, choices = {}) {
  const given = Object.entries(choices).filter(([, value]) => value);
  return `#/${page}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export const go = (page, choices) => (location.hash = link(page, choices));

/** Change the address without building the page again. */
export const keep = (page, choices) => history.replaceState(null, "", link(page, choices));

export function currentAddress() {
  const [, page, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { page, choices: Object.fromEntries(new URLSearchParams(query)) };
}
