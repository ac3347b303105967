// The users in whose name the dashboard acts. Its events never teach the ranking or reach reports.

import { find, get, post, remove, untilApplied } from "../lib/api.js";

const SANDBOX_PREFIX = "dashboard-sandbox-";
const SANDBOXES_TO_SKIP = 20;

const randomId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

/** A few real users. */
export async function someUserIds(k) {
  const { user_ids } = await get("users", { k: k + SANDBOXES_TO_SKIP });
  return user_ids.filter((id) => !id.startsWith(SANDBOX_PREFIX)).slice(0, k);
}

async function sendEvents(user_id, events) {
  const sent = events.map((event) => ({ ...event, user_id, event_id: randomId(), sandbox: true }));
  await post("events", sent);
  await untilApplied(async () => {
    const profile = await find("users/-/profile", { user_id, k: 1 });
    return profile?.event_id === sent.at(-1).event_id;
  });
}

/** `events` are those sent from here. A profile keeps weights, and not the ratings behind them. */
export class User {
  constructor(id, events = []) {
    Object.assign(this, { id, events });
  }

  async send(event) {
    await sendEvents(this.id, [event]);
    this.remember(this.id, [...this.events, event]);
  }

  remember(id, events) {
    Object.assign(this, { id, events });
  }

  ratingOf(itemId) {
    return this.events.findLast((event) => event.item_id === itemId && "rating" in event)?.rating;
  }
}

/** A made-up user who belongs to this browser. */
export class Sandbox extends User {
  constructor() {
    const { id, events } = JSON.parse(localStorage.getItem("sandbox")) ?? {};
    super(id ?? SANDBOX_PREFIX + randomId(), events);
  }

  remember(id, events) {
    super.remember(id, events);
    localStorage.setItem("sandbox", JSON.stringify({ id, events }));
  }

  /** An event cannot be taken back, so a new user repeats those to keep and the old is erased. */
  async restartWith(events) {
    const [oldId, id] = [this.id, SANDBOX_PREFIX + randomId()];
    if (events.length) await sendEvents(id, events);
    this.remember(id, events);
    await remove("users/-", { user_id: oldId });
  }
}
