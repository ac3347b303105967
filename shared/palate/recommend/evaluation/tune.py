"""Searches alpha and the betas on an earlier slice of a log, and reports on the last."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from palate.recommend.evaluation import TARGETS, metrics
from palate.recommend.evaluation.log import Progress
from palate.recommend.evaluation.metrics import Estimate, Lists, Quality
from palate.recommend.evaluation.replay import Replay
from palate.recommend.evaluation.targets import (
    TEST_SLICE,
    TUNING_SLICE,
    Horizon,
    Target,
    Targets,
    check_sizes,
    sample,
)
from palate.recommend.lists.scenarios import Scenario
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.profile import Profile
from palate.recommend.users.betas import FORGET, MAX_MET_ITEMS, Betas
from palate.records import Event, Item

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
    horizon: Horizon  # the next visit, unless the log has no times or too few users come back
    has_times: bool


def tune(
    items: Sequence[Item],
    events: Sequence[Event],
    betas: Betas,
    content_options: ContentOptions,
    blend_options: BlendOptions | None,
    k: int = 10,
    *,
    scenario: Scenario | None = None,
    targets: int = TARGETS,
    seed: int = 0,
    stop_words: frozenset[str] | None = None,
    max_met_items: int = MAX_MET_ITEMS,
    progress: Progress | None = None,
) -> Tuning:
    """The best betas for the blend, or with no `blend_options` for the `content` ranking."""
    keys = scenario or Scenario()
    length, slices = keys.k or k, (TUNING_SLICE, TEST_SLICE)
    check_sizes(length, targets)
    found = Targets(items, events, betas)
    for part in slices:
        found.required(keys.repeats, part)
    horizon = found.longest_horizon(keys.repeats, slices)
    validation, tests = (
        sample(found.eligible(horizon, keys.repeats, part), targets, seed) for part in slices
    )

    def run(stage: int, tried: list[Betas], scored: list[Target]) -> list[Lists]:
        def report(done: int, total: int) -> None:
            if progress:
                progress(stage * len(events) + done * len(events) // total, 3 * len(events))

        state = Replay(items, tried[0], content_options, blend_options, stop_words, max_met_items)
        return _lists(state, events[: scored[-1].position + 1], tried, scored, keys, length, report)

    weighings = list(_alternatives(betas, events[: validation[-1].position]))
    by_weighing = run(0, weighings, validation)
    totals = [metrics.gains(validation, lists, length).sum() for lists in by_weighing]
    best = weighings[np.argmax(totals)]
    (before,) = run(1, [betas], tests)
    (after,) = run(2, [best], tests)
    size = len({item.item_id for item in items})
    change = metrics.gains(tests, after, length) - metrics.gains(tests, before, length)
    return Tuning(
        best=best,
        best_quality=metrics.measure(tests, after, size, length),
        current_quality=metrics.measure(tests, before, size, length),
        gain=metrics.mean(change, metrics.resamples(tests), lowest=-1.0),
        tried=len(weighings),
        horizon=horizon,
        has_times=found.has_times,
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
    scenario: Scenario,
    k: int,
    progress: Progress,
) -> list[Lists]:
    """Each target's list under each set of betas. All share the blend that the first trains."""
    last_target, waiting = {target.user_id: target.position for target in targets}, targets[::-1]
    profiles: dict[str, list[Profile]] = defaultdict(lambda: [Profile()] * len(weighings))
    lists: list[Lists] = [[] for _ in weighings]
    for step in state.walk(events, progress):
        while waiting and waiting[-1].position == step.position:
            user_id = waiting.pop().user_id
            batch = state.lists(user_id, profiles[user_id], scenario, k)
            for own, listed in zip(lists, batch, strict=True):
                own.append(listed)
        event, user_id = step.event, step.event.user_id
        if event.type == FORGET or step.position >= last_target.get(user_id, 0):
            profiles.pop(user_id, None)
        elif step.meets:
            weighed = [replace(step.weighed, beta=other.beta(event) or 0.0) for other in weighings]
            profiles[user_id] = [
                profile.after(own, other.alpha, step.time, state.max_met_items)
                for profile, own, other in zip(profiles[user_id], weighed, weighings, strict=True)
            ]
    return lists
