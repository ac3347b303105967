"""Each ranking's lists just before chosen likes: score first, then learn."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from palate.recommend.betas import MAX_MET_ITEMS, Betas
from palate.recommend.content import ContentRanking
from palate.recommend.evaluation import log
from palate.recommend.evaluation.baselines import HALF_LIVES, Popularity
from palate.recommend.evaluation.log import Progress, Target
from palate.recommend.evaluation.metrics import Quality, gains, measure
from palate.recommend.evaluation.replay import Replay
from palate.recommend.keys import key_of
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.profile import Profile
from palate.recommend.recommender import Recommender
from palate.records import Event, Filters, Item

VALIDATION_TARGETS = 1_000

Lists = list[list[str]]


class Report(Struct, frozen=True):
    k: int
    items: int
    events: int
    targets: int
    cold_targets: int
    users: int  # who have a target
    rankings: dict[str, Quality]  # blend, content, popularity and trending
    trending_half_life: int  # in likes: the one that did best on the slice before the targets
    weights: dict[str, float]  # the blend's, at the end of the log


def evaluate(
    items: Sequence[Item],
    events: Sequence[Event],
    betas: Betas,
    content_options: ContentOptions,
    blend_options: BlendOptions,
    k: int = 10,
    *,
    targets: int = log.TARGETS,
    seed: int = 0,
    stop_words: frozenset[str] | None = None,
    max_met_items: int = MAX_MET_ITEMS,
    progress: Progress | None = None,
) -> Report:
    """Score every ranking on a sample of the likes in the last fifth of the log."""
    log.check_sizes(k, targets)
    chosen = log.select_targets(items, events, betas, targets, seed)
    earlier = log.eligible_targets(items, events, betas, log.TUNING_SLICE)
    validation = log.sample(earlier, VALIDATION_TARGETS, seed)
    state = Replay(items, betas, content_options, blend_options, stop_words, max_met_items)
    lists, half_life = lists_before(state, events, chosen, k, validation, progress)
    size = len({item.item_id for item in items})
    return Report(
        k=k,
        items=size,
        events=len(events),
        targets=len(chosen),
        cold_targets=sum(target.cold for target in chosen),
        users=len({target.user_id for target in chosen}),
        rankings={name: measure(chosen, listed, size) for name, listed in lists.items()},
        trending_half_life=half_life,
        weights=state.blend.weights() if state.blend else {},
    )


def lists_before(
    state: Replay,
    events: Sequence[Event],
    targets: Sequence[Target],
    k: int,
    validation: Sequence[Target] = (),
    progress: Progress | None = None,
) -> tuple[dict[str, Lists], int]:
    """Each ranking's list for each target, and the half-life that did best on `validation`."""
    catalog, popularity = state.catalog, Popularity(state.catalog)
    rankings = {"blend": state.blend, "content": ContentRanking(catalog)}
    recommenders = {name: Recommender(catalog, it) for name, it in rankings.items() if it}
    lists: dict[str, Lists] = {name: [] for name in (*recommenders, "popularity", "trending")}
    scored, validated = {target.position for target in targets}, {t.position: t for t in validation}
    totals = np.zeros(len(HALF_LIVES))
    half_life = HALF_LIVES[len(HALF_LIVES) // 2]

    for position, event, _, liked, *_ in state.walk(events, progress):
        if not liked:
            continue
        profile = state.profiles.get(event.user_id, Profile())
        allowed = catalog.allowed(Filters(), state.now)
        if position in validated:
            by_half_life = popularity.best(profile, k, allowed, HALF_LIVES)
            totals += gains([validated[position]] * len(by_half_life), by_half_life)
            half_life = HALF_LIVES[totals.argmax()]
        if position in scored:
            state.learn()
            for name, recommender in recommenders.items():
                (listed,) = recommender.recommend([profile], k, Filters(), state.now).items
                lists[name].append([place.item_id for place in listed])
            popular, trending = popularity.best(profile, k, allowed, [None, half_life])
            lists["popularity"].append(popular)
            lists["trending"].append(trending)
        if (key := key_of(event.item_id or "")) not in profile.met["key"]:
            popularity.count(key)
    return lists, half_life
