"""Each ranking's lists just before chosen likes: score first, then learn."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from palate.recommend.evaluation import MIN_TARGETS, TARGETS
from palate.recommend.evaluation.baselines import HALF_LIVES, Favourites, Popularity
from palate.recommend.evaluation.log import Progress
from palate.recommend.evaluation.metrics import Lists, Quality, gains, measure
from palate.recommend.evaluation.replay import Replay
from palate.recommend.evaluation.targets import (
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
from palate.recommend.users.betas import MAX_MET_ITEMS, Betas
from palate.records import Event, Item

VALIDATION_TARGETS = 1_000


class Scores(Struct, frozen=True):
    """How well each ranking predicted one kind of target."""

    targets: int
    cold_targets: int
    users: int  # who have a target
    rankings: dict[str, Quality]
    trending_half_life: int  # in likes: the one that did best on the slice before the targets


class Report(Scores, frozen=True):
    """The fields of `Scores` are for the next event."""

    k: int
    items: int
    events: int
    has_times: bool
    next_visit: Scores | None  # None if the log has no times, or too few users come back
    # With repeats allowed, if the scenario excludes them and users go back to items: for the next
    # visit if there is a `next_visit`, and otherwise for the next event.
    with_repeats: Scores | None
    weights: dict[str, float]  # the blend's, at the end of the log


class Task:
    """One kind of list and its targets. It gathers each ranking's list for each target."""

    def __init__(
        self,
        scenario: Scenario,
        k: int,
        targets: list[Target],
        validation: Sequence[Target] = (),
        has_baselines: bool = True,
    ) -> None:
        self.targets, self.validation = targets, validation if has_baselines else ()
        self.lists: dict[str, Lists] = defaultdict(list)
        self._scenario, self._k, self._has_baselines = scenario, k, has_baselines
        self._totals = np.zeros(len(HALF_LIVES))

    @property
    def half_life(self) -> int:
        return HALF_LIVES[self._totals.argmax() if self._totals.any() else len(HALF_LIVES) // 2]

    def validate(self, target: Target, state: Replay, popularity: Popularity) -> None:
        listable = state.listable(target.user_id, self._scenario)
        lists = popularity.best(self._k, listable, HALF_LIVES)
        self._totals += gains([target] * len(lists), lists, self._k)

    def ask(
        self, target: Target, state: Replay, popularity: Popularity, favourites: Favourites
    ) -> None:
        scenario, k, user_id = self._scenario, self._k, target.user_id
        profiles = [state.profiles.get(user_id, Profile())]
        name = "blend" if scenario.source in (None, "personal") else str(scenario.source)
        self.lists[name] += state.lists(user_id, profiles, replace(scenario, ranking=None), k)
        if not self._has_baselines:
            return
        if name == "blend":
            by_content = replace(scenario, ranking="content")
            self.lists["content"] += state.lists(user_id, profiles, by_content, k)
        listable = state.listable(user_id, scenario)
        popular, trending = popularity.best(k, listable, [None, self.half_life])
        self.lists["popularity"].append(popular)
        self.lists["trending"].append(trending)
        if scenario.repeats in ("allow", "only"):
            self.lists["favourites"].append(favourites.best(user_id, k, listable, self.half_life))

    def scores(self, catalog_size: int) -> Scores:
        targets, k = self.targets, self._k
        return Scores(
            targets=len(targets),
            cold_targets=sum(target.cold for target in targets),
            users=len({target.user_id for target in targets}),
            rankings={
                name: measure(targets, own, catalog_size, k) for name, own in self.lists.items()
            },
            trending_half_life=self.half_life,
        )


def evaluate(
    items: Sequence[Item],
    events: Sequence[Event],
    betas: Betas,
    content_options: ContentOptions,
    blend_options: BlendOptions,
    k: int = 10,
    *,
    scenario: Scenario | None = None,
    targets: int = TARGETS,
    seed: int = 0,
    stop_words: frozenset[str] | None = None,
    max_met_items: int = MAX_MET_ITEMS,
    progress: Progress | None = None,
) -> Report:
    """Score every ranking on samples of the likes and the visits in the last fifth of the log."""
    keys = scenario or Scenario()
    length = keys.k or k
    check_sizes(length, targets)
    found = Targets(items, events, betas)

    def task(horizon: Horizon, keys: Scenario) -> Task:
        chosen = sample(found.eligible(horizon, keys.repeats), targets, seed)
        earlier = found.eligible(horizon, keys.repeats, TUNING_SLICE)
        return Task(keys, length, chosen, sample(earlier, VALIDATION_TARGETS, seed))

    found.required(keys.repeats)
    tasks, horizon = {"next_event": task("next_event", keys)}, found.longest_horizon(keys.repeats)
    if horizon == "next_visit":
        tasks[horizon] = task(horizon, keys)
    if keys.repeats in (None, "exclude") and len(found.eligible(horizon, "only")) >= MIN_TARGETS:
        tasks["with_repeats"] = task(horizon, replace(keys, repeats="allow"))

    state = Replay(items, betas, content_options, blend_options, stop_words, max_met_items)
    run_tasks(state, events, list(tasks.values()), progress)
    size = len({item.item_id for item in items})
    scores = {name: task.scores(size) for name, task in tasks.items()}
    return Report(
        **asdict(scores["next_event"]),
        k=length,
        items=size,
        events=len(events),
        has_times=found.has_times,
        next_visit=scores.get("next_visit"),
        with_repeats=scores.get("with_repeats"),
        weights=state.blend.weights() if state.blend else {},
    )


def run_tasks(
    state: Replay, events: Sequence[Event], tasks: Sequence[Task], progress: Progress | None = None
) -> None:
    """Replay the log once, and give every task its lists."""
    popularity = Popularity(state.catalog)
    favourites = Favourites(state.catalog, popularity)
    asked: dict[int, list[tuple[Task, Target]]] = defaultdict(list)
    validated: dict[int, list[tuple[Task, Target]]] = defaultdict(list)
    for task in tasks:
        for targets, by_position in ((task.targets, asked), (task.validation, validated)):
            for target in targets:
                by_position[target.position].append((task, target))
    scored_users = {target.user_id for task in tasks for target in task.targets}

    for step in state.walk(events, progress):
        for task, target in validated.pop(step.position, ()):
            task.validate(target, state, popularity)
        for task, target in asked.pop(step.position, ()):
            task.ask(target, state, popularity, favourites)
        if like := step.like:
            if like.event.item_key not in like.profile.met["key"]:
                popularity.count(like.event.item_key)
            if step.event.user_id in scored_users:
                favourites.count(step.event.user_id, step.event.item_id or "", step.time)
