// Talking to the worker.

export const keepToken = (token) => sessionStorage.setItem("token", token);

/** The answer's body. A failure is an Error with the worker's sentence and the `status`. */
export async function ask(method, path, query = {}, body = undefined) {
  const headers = { "Content-Type": "application/json" };
  const token = sessionStorage.getItem("token");
  // A header is a string of bytes.
  if (token)
    headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  let response, answer;
  try {
    const request = {
      method,
      headers,
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(30_000),
    };
    response = await fetch(`v1/${path}?${new URLSearchParams(query)}`, request);
    answer = await response.json();
  } catch {
    throw new Error("The worker does not answer. Is it still running?");
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export const get = (path, query) => ask("GET", path, query);
export const post = (path, body) => ask("POST", path, {}, body);

/**
 * Returns a function that loads and then shows. An answer is dropped if a later one has been
 * asked for, and a failure is shown in `errorLine` until the next success.
 */
export function refresher(errorLine, load, show) {
  let latest = 0;
  let failure = null;
  return async () => {
    const turn = ++latest;
    try {
      const answer = await load();
      if (turn !== latest) return;
      if (errorLine.textContent === failure) errorLine.textContent = "";
      show(answer);
    } catch (error) {
      if (turn === latest) errorLine.textContent = failure = error.message;
    }
  };
}

/** Returns a handler that does something for the user, and shows why if it cannot. */
export function action(errorLine, work) {
  return async (event) => {
    event.preventDefault();
    if (event.detail > 1) return; // by a double click's second half, another item may be there
    errorLine.textContent = "";
    try {
      await work();
    } catch (error) {
      errorLine.textContent = error.message;
    }
  };
}
