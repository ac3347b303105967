"""The worker's loop with no servers: profiles, catalog and blend as they were at each event."""

from collections.abc import Iterator, Sequence

from palate.kernels.arrays import Flags
from palate.recommend.blend import Blend
from palate.recommend.catalog import Catalog
from palate.recommend.content import ContentRanking
from palate.recommend.evaluation.log import Progress, Step, steps
from palate.recommend.evaluation.metrics import Lists
from palate.recommend.keys import key_of
from palate.recommend.lists.scenarios import Scenario
from palate.recommend.lists.selection import only, select
from palate.recommend.lists.spec import ListRequest, ListSpec
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.profile import Profile, basket_of
from palate.recommend.query import Query
from palate.recommend.recommender import Recommender
from palate.recommend.users.applying import Like
from palate.recommend.users.betas import MAX_MET_ITEMS, Betas
from palate.records import Event, Filters, Item

MAX_UNFITTED = 0.02
PROGRESS_EVERY = 1_000
# A long log is learned in about this many training batches, which bounds the cost of small batches.
MAX_BATCHES = 100_000
EXPORT_BATCH = 16


class Replay:
    """With no `blend_options` it keeps only the profiles and the catalog, and `blend` is None.

    An item joins the catalog once the log reaches its `published_at`, or mentions it. With
    `adds_items_when_met`, it always waits for its first event.
    """

    def __init__(
        self,
        items: Sequence[Item],
        betas: Betas,
        content_options: ContentOptions,
        blend_options: BlendOptions | None,
        stop_words: frozenset[str] | None = None,
        max_met_items: int = MAX_MET_ITEMS,
        adds_items_when_met: bool = False,
    ) -> None:
        self.catalog = Catalog(content_options, stop_words)
        self.blend = Blend(self.catalog, blend_options, max_met_items) if blend_options else None
        self.profiles: dict[str, Profile] = {}
        self.now = 0.0
        self.max_met_items = max_met_items
        self._betas = betas
        ranking = self.blend or ContentRanking(self.catalog)
        self._recommender = Recommender(self.catalog, ranking, betas)
        self._last_items: dict[str, str] = {}
        self._likes: list[Like] = []
        # A file is often sorted by age or popularity, which must not break ties.
        self._unpublished = {item.item_id: item for item in items}
        scheduled = () if adds_items_when_met else self._unpublished.values()
        self._schedule = sorted(scheduled, key=_due, reverse=True)

    def walk(
        self, events: Sequence[Event], progress: Progress | None = None, batch: int | None = None
    ) -> Iterator[Step]:
        """Yield each event just before it applies. Likes are learned `batch` or so at a time."""
        batch = batch or 1 + len(events) // MAX_BATCHES
        first_time = next((e.timestamp for e in events if e.timestamp is not None), None)
        self.now = first_time or 0.0
        self.publish(float("inf") if first_time is None else first_time)
        for step in steps(events, self._betas, self.max_met_items):
            event = step.event
            if len(self._likes) >= batch and not _share_basket(self._likes[-1], step):
                self.learn()
            if event.timestamp is not None and event.timestamp > self.now:
                self.now = event.timestamp
                self.publish(self.now)
            yield step
            self._apply(step)
            if progress and step.position % PROGRESS_EVERY == 0:
                progress(step.position, len(events))
        self.learn()
        if progress:
            progress(len(events), len(events))

    def lists(self, user_id: str, profiles: Sequence[Profile], scenario: Scenario, k: int) -> Lists:
        """The lists that the user would get now with each of these profiles."""
        self.learn()
        lists = self._recommender.lists(profiles, self._spec(user_id, scenario, k), self.now)
        return [[place.item_id for place in listed] for listed in lists.items]

    def listable(self, user_id: str, scenario: Scenario) -> Flags:
        """By row, whether the user's list may hold the item now."""
        spec, profile = self._spec(user_id, scenario, 1), self.profiles.get(user_id, Profile())
        allowed = select(self.catalog, spec, self.now, is_history=False).allowed
        query = Query(self.catalog, [profile], 1, allowed, self.now, spec)
        only_repeats = spec.repeats == "only"
        listable = only(allowed, query.repeatable.rows) if only_repeats else allowed.copy()
        listable[query.excluded.rows] = False
        return listable

    def learn(self) -> None:
        """Learn the likes that are still waiting for their batch to fill."""
        if self.blend and self._likes:
            self.blend.learn([self.blend.build_training_batch(self._likes, self.now)])
        self._likes = []

    def publish(self, until: float) -> None:
        due = []
        while self._schedule and _due(self._schedule[-1])[0] <= until:
            due.append(self._schedule.pop().item_id)
        self._add(due)

    def _spec(self, user_id: str, scenario: Scenario, k: int) -> ListSpec:
        """A list for an item's page is asked for on that of the user's last item."""
        is_for_item = scenario.source in ("similar", "related") or any(
            condition.item_names for condition in scenario.conditions
        )
        page = (self._last_items.get(user_id, ""),) if is_for_item else ()
        return scenario.spec(k, Filters(), ListRequest(k=k, item_ids=page))

    def _add(self, item_ids: list[str]) -> None:
        waiting = self._unpublished
        if changes := [(name, waiting.pop(name)) for name in item_ids if name in waiting]:
            self.catalog.apply(changes, [self.now] * len(changes))
            if self.catalog.unfitted_share > MAX_UNFITTED:
                self.catalog.refit()

    def _apply(self, step: Step) -> None:
        if step.meets and step.event.item_id is not None:
            self._add([step.event.item_id])
            self._last_items[step.event.user_id] = step.event.item_id
        if step.like:
            self._likes.append(step.like)
        if step.profile is None:
            self.profiles.pop(step.event.user_id, None)
        else:
            self.profiles[step.event.user_id] = step.profile


def _share_basket(like: Like, step: Step) -> bool:
    """A basket's events reach a worker together, so none is learned before another."""
    is_same_user = like.event.user_id == step.event.user_id
    return is_same_user and 0 != basket_of(like.event) == basket_of(step.weighed)


def _due(item: Item) -> tuple[float, int]:
    return -float("inf") if item.published_at is None else item.published_at, key_of(item.item_id)


def replay(
    items: Sequence[Item],
    events: Sequence[Event],
    betas: Betas,
    content_options: ContentOptions,
    blend_options: BlendOptions | None,
    *,
    stop_words: frozenset[str] | None = None,
    max_met_items: int = MAX_MET_ITEMS,
    progress: Progress | None = None,
) -> Replay:
    """Every user's final profile, the whole catalog and the trained blend."""
    state = Replay(items, betas, content_options, blend_options, stop_words, max_met_items)
    for _ in state.walk(events, progress, EXPORT_BATCH):
        pass
    state.publish(float("inf"))
    state.catalog.refit()
    return state
