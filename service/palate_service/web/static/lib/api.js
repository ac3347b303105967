// Talking to the worker.

const TIMEOUT_SECONDS = 30;

/** The worker does not answer, or cannot until Kafka or Redis is back. */
export class Outage extends Error {}

export const keepToken = (token) => sessionStorage.setItem("token", token);
export const forgetToken = () => sessionStorage.removeItem("token");
export const hasToken = () => Boolean(sessionStorage.getItem("token"));
export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

function headers() {
  const token = sessionStorage.getItem("token");
  // A header is a string of bytes.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  return { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${bytes}` }) };
}

/** The answer's body. A failure is an Error with the worker's sentence, `status` and `answer`. */
export async function ask(method, path, { query = {}, body, seconds = TIMEOUT_SECONDS } = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  let response, answer;
  try {
    response = await fetch(`v1/${path}?${new URLSearchParams(given)}`, {
      method,
      headers: headers(),
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(1000 * seconds),
    });
    answer = await response.json();
  } catch {
    throw new Outage("The worker does not answer.");
  }
  if (response.ok) return answer;
  const Failure = response.status === 503 ? Outage : Error;
  throw Object.assign(new Failure(answer.error), { status: response.status, answer });
}

export const get = (path, query) => ask("GET", path, { query });
export const post = (path, body) => ask("POST", path, { body });
export const put = (path, body) => ask("PUT", path, { body });
export const remove = (path, query) => ask("DELETE", path, { query });

/** Null for something that does not exist. */
export const find = (path, query) =>
  get(path, query).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** A change goes through Kafka, so it shows a moment after it is accepted. Wait up to 5 s. */
export async function untilApplied(isApplied) {
  for (let wait = 10; wait < 3000 && !(await isApplied()); wait *= 2) await pause(wait);
}
