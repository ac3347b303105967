"""Searches alpha and the betas on an earlier slice of a log, and reports on the last."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from palate.recommend.betas import FORGET, MAX_MET_ITEMS, Betas
from palate.recommend.content import ContentRanking
from palate.recommend.evaluation import log, metrics
from palate.recommend.evaluation.log import Progress, Target
from palate.recommend.evaluation.metrics import Estimate, Quality
from palate.recommend.evaluation.replay import Replay
from palate.recommend.keys import key_of
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.profile import Profile
from palate.recommend.recommender import Recommender
from palate.records import Event, Filters, Item

ALPHAS = (0.3, 0.5, 0.65, 0.8, 0.9, 0.97)
# Only ratios matter, so high ratings and added types stay put while these move against them.
# No beta changes sign: that would change what counts as a like, and so the targets.
FACTORS = {
    ("beta_read", "beta_middle_rating"): (1.0, 0.4, 2.0),
    ("beta_delete", "beta_low_rating"): (1.0, 0.1, 0.33),
}


class Tuning(Struct, frozen=True):
    """`best` was chosen between 60% and 80% of the log. The figures are from the last 20%."""

    best: Betas
    best_quality: Quality
    current_quality: Quality
    gain: Estimate  # in NDCG, on the same targets: a real one has `low` above 0
    tried: int


def tune(
    items: Sequence[Item],
    events: Sequence[Event],
    betas: Betas,
    content_options: ContentOptions,
    blend_options: BlendOptions | None,
    k: int = 10,
    *,
    targets: int = log.TARGETS,
    seed: int = 0,
    stop_words: frozenset[str] | None = None,
    max_met_items: int = MAX_MET_ITEMS,
    progress: Progress | None = None,
) -> Tuning:
    """The best betas for the blend, or with no `blend_options` for the `content` ranking."""
    log.check_sizes(k, targets)
    validation = log.select_targets(items, events, betas, targets, seed, log.TUNING_SLICE)
    tests = log.select_targets(items, events, betas, targets, seed)

    def run(stage: int, tried: list[Betas], scored: list[Target]) -> list[list[list[str]]]:
        def report(done: int, total: int) -> None:
            if progress:
                progress(stage * len(events) + done * len(events) // total, 3 * len(events))

        state = Replay(items, tried[0], content_options, blend_options, stop_words, max_met_items)
        return _lists(state, events[: scored[-1].position + 1], tried, scored, k, report)

    weighings = list(_alternatives(betas, events[: validation[-1].position]))
    totals = [metrics.gains(validation, lists).sum() for lists in run(0, weighings, validation)]
    best = weighings[np.argmax(totals)]
    (before,) = run(1, [betas], tests)
    (after,) = run(2, [best], tests)
    size = len({item.item_id for item in items})
    change = metrics.gains(tests, after) - metrics.gains(tests, before)
    return Tuning(
        best=best,
        best_quality=metrics.measure(tests, after, size),
        current_quality=metrics.measure(tests, before, size),
        gain=metrics.mean(change, metrics.resamples(tests), lowest=-1.0),
        tried=len(weighings),
    )


def _alternatives(current: Betas, events: Sequence[Event]) -> Iterator[Betas]:
    """The current betas, then the others that would give these events different profiles."""
    kinds = {(e.type, e.rating): e for e in events if current.beta(e)}.values()
    seen = set()
    for alpha, *factors in product((current.alpha, *ALPHAS), *FACTORS.values()):
        betas = {
            name: float(np.clip(round(getattr(current, name) * factor, 9), -1e6, 1e6))
            for names, factor in zip(FACTORS, factors, strict=True)
            for name in names
        }
        other = replace(current, alpha=alpha, **betas)
        effects = np.array([other.beta(event) for event in kinds], float)
        if (effect := (alpha, *(effects / abs(effects).max(initial=1e-9)).round(6))) not in seen:
            seen.add(effect)
            yield other


def _lists(
    state: Replay,
    events: Sequence[Event],
    weighings: list[Betas],
    targets: list[Target],
    k: int,
    progress: Progress,
) -> list[list[list[str]]]:
    """Each target's list under each set of betas, which teach alike and so share one blend."""
    recommender = Recommender(state.catalog, state.blend or ContentRanking(state.catalog))
    last_target = {target.user_id: target.position for target in targets}
    scored = {target.position for target in targets}
    profiles: dict[str, list[Profile]] = defaultdict(lambda: [Profile()] * len(weighings))
    lists: list[list[list[str]]] = [[] for _ in weighings]
    for position, event, beta, liked, *_ in state.walk(events, progress):
        user_id = event.user_id
        if position in scored:
            state.learn()
            batch = recommender.recommend(profiles[user_id], k, Filters(), state.now).items
            for own, listed in zip(lists, batch, strict=True):
                own.append([place.item_id for place in listed])
        if event.type == FORGET or position >= last_target.get(user_id, 0):
            profiles.pop(user_id, None)
        elif beta is not None:
            key = key_of(event.item_id or "")
            profiles[user_id] = [
                profile.updated(
                    key, other.alpha, other.beta(event) or 0.0, liked, state.max_met_items
                )
                for profile, other in zip(profiles[user_id], weighings, strict=True)
            ]
    return lists
