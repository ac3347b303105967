// Reading, rating and deleting an item in a user's name.

import { html } from "../lib/dom.js";
import { titleOf } from "../lib/format.js";
import { action, outcomeLine, refreshAll, stats } from "../lib/live.js";
import { plainButton } from "../lib/widgets.js";

const { div, span } = html;

const STARS = 5;

/** The usual scale, 0 to 5, gives 1 to 5. Any other is spanned from end to end. */
function starRatings([lowest, highest]) {
  const bottom = lowest === 0 && highest >= STARS ? highest / STARS : lowest;
  const step = (highest - bottom) / (STARS - 1);
  return Array.from({ length: STARS }, (_, n) => Math.min(highest, bottom + step * n));
}

function moveByArrows({ key, target }) {
  if (key === "ArrowLeft") target.previousElementSibling?.focus();
  if (key === "ArrowRight") target.nextElementSibling?.focus();
}

export class ItemActions {
  #outcome = outcomeLine();
  /** The row that was last acted on, as { list, position, item }. It shows the outcome. */
  last = null;

  constructor(user) {
    this.user = user;
  }

  /** What the controls are drawn from, for a list to redraw by. */
  get state() {
    return [this.user.events, this.last];
  }

  controls(place) {
    const { item, list } = place;
    const title = titleOf(item);
    const send = (event, done) =>
      action(this.#outcome, async ({ currentTarget }) => {
        this.last = place;
        currentTarget.closest("li").append(this.#outcome);
        await this.user.send({ ...event, item_id: item.item_id });
        await refreshAll();
        return done;
      });
    const verb = (text, type, done) =>
      plainButton(text, send({ type }, done), { class: "small", "aria-label": `${text} ${title}` });
    const given = this.user.ratingOf(item.item_id);
    const star = (rating, n) =>
      plainButton("", send({ type: "rate", rating }, `Rated ${rating}.`), {
        class: rating <= given && "given",
        tabindex: n ? -1 : 0,
        title: `Rate ${rating}`,
        "aria-label": `Rate ${title} ${rating}`,
        "aria-pressed": String(rating === given),
      });
    const stars = starRatings(stats.rating_scale).map(star);
    return [
      div(
        { class: "actions row" },
        verb("Read", "read", "Read."),
        span({ class: "stars", role: "toolbar", onkeydown: moveByArrows }, stars),
        verb("Delete", "delete", "Deleted from this user's list, as a dislike."),
      ),
      this.last?.list === list && this.last.item.item_id === item.item_id && this.#outcome,
    ];
  }
}
