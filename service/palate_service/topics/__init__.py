"""Palate's topics and consumer groups: their names, and how the topics are created."""

from typing import NamedTuple

from palate.inputs.sources import Source
from palate.recommend.lists.scenarios import DEFAULT_SCENARIO
from palate.reports.days import MAX_DAYS
from palate.times import DAY_MS
from palate_service.errors import UserError
from palate_service.settings.schema import Settings

VERSION = "version"  # a header on every record of the recommendations topic
# A header on a null of the labels topic: the user whose labels alone it erases.
WITHDRAWN_BY = "withdrawn-by"
HOUR_MS = 3_600_000


class TopicPlan(NamedTuple):
    name: str
    partitions: int
    config: dict[str, str]


class Subscription(NamedTuple):
    """A topic whose partitions the workers share through a consumer group."""

    group: str
    topic: str
    source: Source | None = None


class Topics:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.replication_factor = settings, settings.replicas
        self.items = self._named("items")
        self.item_patches = self._named("item-patches")
        self.events = self._named("events")
        self.recommendations = self._named("recommendations")
        self.scenarios = self._named("scenarios")
        self.labels = self._named("labels")
        self.label_history = self._named("label-history")
        self.models = self._named("models")
        self.messages = self._named("messages")
        self.tags = self._named("tags")
        self.review = self._named("review")
        self.dead_letters = self._named("dead-letters")
        self.log = self._named("event-log")
        self.training_batches = self._named("lessons")
        self.outcomes = self._named("outcomes")

        self.replicated = [
            self.items,
            self.scenarios,
            self.labels,
            self.label_history,
            self.models,
            self.review,
        ]
        """The topics that every worker follows, besides the training batches."""
        self.single = [*self.replicated, self.item_patches]
        """Those that must have one partition."""

        self.intakes = self._inputs("intake", self.events, "events")
        self.taggers = self._inputs("tagger", self.messages, "messages")
        self.forwarders = self._sources("forwarder", "items", "labels")
        self.recommender = Subscription(self._named("recommender"), self.log)
        self.reporter = Subscription(self._named("reporter"), self.outcomes)
        self.auditor = Subscription(self._named("auditor"), self.recommendations)
        self.eraser = Subscription(self._named("eraser"), self.log)
        self.patcher = Subscription(self._named("patcher"), self.item_patches)
        self.item_checker = Subscription(self._named("item-checker"), self.items)
        self.historian = Subscription(self._named("label-checker"), self.labels)
        if own := {plan.name for plan in self.plans} & {s.topic for s in settings.sources}:
            raise UserError(f"{min(own)} is one of Palate's own topics, and cannot be a source.")

    @property
    def subscriptions(self) -> list[Subscription]:
        """In the order that records flow, so that lag can be read from first to last."""
        return [
            *self.forwarders,
            *self.intakes,
            self.recommender,
            self.reporter,
            self.auditor,
            self.eraser,
            self.patcher,
            self.item_checker,
            self.historian,
            *self.taggers,
        ]

    @property
    def plans(self) -> list[TopicPlan]:
        partitions = self._settings.partitions
        # The first lag lets a checker overwrite a bad record before it displaces a good one.
        # The second, with the segment age, bounds how long an erased value stays on disk.
        compacted = {
            "cleanup.policy": "compact",
            "min.compaction.lag.ms": str(HOUR_MS),
            "max.compaction.lag.ms": str(7 * DAY_MS),
            "segment.ms": str(DAY_MS),
        }
        # `forget` erases the labels written before it, so both need the same clock.
        broker_clock = {"message.timestamp.type": "LogAppendTime"}
        plans = [
            TopicPlan(self.items, 1, compacted),
            TopicPlan(self.item_patches, 1, _kept(7)),
            TopicPlan(self.scenarios, 1, compacted),
            TopicPlan(self.labels, 1, compacted | broker_clock),
            TopicPlan(self.label_history, 1, compacted),
            TopicPlan(self.models, 1, compacted),
            TopicPlan(self.recommendations, partitions, compacted),
            TopicPlan(self.events, partitions, _kept(7) | broker_clock),
            TopicPlan(self.messages, partitions, _kept(7)),
            TopicPlan(self.tags, partitions, _kept(7)),
            TopicPlan(self.review, 1, _kept(14)),
            TopicPlan(self.dead_letters, 1, _kept(14)),
            TopicPlan(self.log, partitions, _kept(self._settings.log_retention_days)),
            TopicPlan(self.training_batches, 1, _kept(7)),
            TopicPlan(self.outcomes, 1, _kept(MAX_DAYS)),
        ]
        given = {key: str(value) for key, value in self._settings.topic_config.items()}
        return [plan._replace(config=plan.config | given) for plan in plans]

    def lists(self, scenario: str) -> str:
        """The topic of a published scenario."""
        is_default = scenario == DEFAULT_SCENARIO
        return self.recommendations if is_default else f"{self.recommendations}.{scenario}"

    def list_plan(self, scenario: str, partitions: int) -> TopicPlan:
        [config] = [plan.config for plan in self.plans if plan.name == self.recommendations]
        return TopicPlan(self.lists(scenario), partitions, config)

    def auditor_of(self, scenario: str) -> Subscription:
        return Subscription(f"{self.auditor.group}.{scenario}", self.lists(scenario))

    def _named(self, name: str) -> str:
        return f"{self._settings.prefix}.{name}"

    def _inputs(self, agent: str, own: str, kind: str) -> list[Subscription]:
        return [Subscription(self._named(agent), own), *self._sources(agent, kind)]

    def _sources(self, agent: str, *kinds: str) -> list[Subscription]:
        sources = [source for source in self._settings.sources if source.kind in kinds]
        return [Subscription(self._named(f"{agent}.{s.topic}"), s.topic, s) for s in sources]


def _kept(days: float) -> dict[str, str]:
    return {
        "cleanup.policy": "delete",
        "retention.ms": str(round(days * DAY_MS)),
        "retention.bytes": "-1",
        "segment.ms": str(DAY_MS),
    }
