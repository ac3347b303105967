"""Creating Palate's topics, and keeping the settings that its guarantees rest on."""

import asyncio
import logging
import operator
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaError

from palate_service.errors import Outage, UserError
from palate_service.stream.cluster import Cluster, Config, NoSuchTopic, Refused, Topic
from palate_service.topics import TopicPlan, Topics

CHECK_SECONDS = 10
SAFE_REPLICAS = 3
CLEANUP = "cleanup.policy"
_NOT_ALLOWED = (KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST, KafkaError.POLICY_VIOLATION)

log = logging.getLogger("palate")


def _at_least(found: str, wanted: str) -> bool:
    """-1 stands for no limit."""
    return int(found) < 0 or 0 <= int(wanted) <= int(found)


def _at_most(found: str, wanted: str) -> bool:
    return int(found) <= int(wanted)


class Rule(NamedTuple):
    is_enough: Callable[[str, str], bool] = operator.eq
    risk: str = "topic_config is not in force"


_RULES = {
    CLEANUP: Rule(operator.eq, "Kafka will drop records that Palate needs"),
    "retention.ms": Rule(_at_least, "Records expire sooner than planned"),
    "retention.bytes": Rule(_at_least, "Records may expire sooner than planned"),
    "min.compaction.lag.ms": Rule(_at_least, "A bad record may displace its key's last good one"),
    "max.compaction.lag.ms": Rule(_at_most, "Erased data may stay on disk for longer"),
    "segment.ms": Rule(_at_most, "Erased and expired data may stay on disk for longer"),
    "message.timestamp.type": Rule(operator.eq, "`forget` goes by the producers' clocks"),
    "min.insync.replicas": Rule(_at_least, "Losing one broker can lose acknowledged records"),
    "unclean.leader.election.enable": Rule(operator.eq, "A failover can lose acknowledged records"),
}


class Provisioner:
    def __init__(self, cluster: Cluster, topics: Topics) -> None:
        self._cluster, self._topics = cluster, topics
        self._found: dict[str, Topic] = {}
        self._missing: set[str] = set()
        self._refusals: dict[tuple[str, str], str] = {}  # the broker's reason, by topic id and key

    async def run(self) -> list[str]:
        """Create and mend the topics. Returns a warning for each guarantee that stays weaker."""
        plans, by_weakness = self._topics.plans, defaultdict(list)
        weaknesses = await asyncio.gather(*map(self._reconcile_topic, plans))
        for plan, found in zip(plans, weaknesses, strict=True):
            for weakness in found:
                by_weakness[weakness].append(plan.name)
        self._check_partitions()
        return [
            f"{weakness} Topics: {', '.join(names)}." for weakness, names in by_weakness.items()
        ]

    async def list_topic(self, scenario: str, partitions: int) -> tuple[Topic, list[str]]:
        """As `run`, for a scenario's topic. `partitions` are those of the log."""
        plan = self._topics.list_plan(scenario, partitions)
        weaknesses = await self._reconcile_topic(plan)
        if plan.name in self._missing:
            raise NoSuchTopic(plan.name)
        self._check_list_partitions(self._found[plan.name], partitions)
        return self._found[plan.name], [
            f"{weakness} Topics: {plan.name}." for weakness in weaknesses
        ]

    async def _reconcile_topic(self, plan: TopicPlan) -> list[str]:
        if (topic := await self._find_or_create(plan)) is None:
            return []
        self._found[plan.name] = topic
        replicas, weaknesses = await self._cluster.replicas(plan.name), []
        if replicas < (needed := self._topics.replication_factor or SAFE_REPLICAS):
            weaknesses.append(
                f"Losing a broker can lose data, with {replicas} of {needed} replicas. Add more by "
                f"kafka-reassign-partitions, or accept this by setting replicas={replicas}."
            )
        try:
            config = await self._cluster.config(plan.name)
        except Refused as refusal:
            return [*weaknesses, f"Topic settings cannot be checked: {refusal.reason}."]
        wanted = {"unclean.leader.election.enable": "false"}
        if replicas >= SAFE_REPLICAS:
            wanted["min.insync.replicas"] = "2"
        for key, value in (wanted | plan.config).items():
            if weakness := await self._reconcile_setting(topic, key, config.get(key), value):
                weaknesses.append(weakness)
        return weaknesses

    async def _reconcile_setting(
        self, topic: Topic, key: str, found: Config | None, wanted: str
    ) -> str | None:
        """Returns the risk that remains, if any."""
        rule = _RULES.get(key, Rule())
        if found and rule.is_enough(found.value, wanted):
            return None
        if found and not found.is_inherited and key != CLEANUP:  # an administrator's choice
            return f"{rule.risk}: {key} is set to {found.value}, where Palate asks for {wanted}."
        if (topic.id, key) not in self._refusals:
            try:
                await self._cluster.configure(topic.name, key, wanted)
                log.info("Set %s=%s on %s.", key, wanted, topic.name)
                return None
            except Refused as refusal:
                if refusal.code not in (*_NOT_ALLOWED, KafkaError.TOPIC_AUTHORIZATION_FAILED):
                    raise
                self._refusals[topic.id, key] = refusal.reason
        problem = (
            f"{rule.risk}: Kafka would not set {key}={wanted} ({self._refusals[topic.id, key]})."
        )
        if key == CLEANUP or (topic.name == self._topics.log and key.startswith("retention.")):
            raise UserError(
                f"{problem} Have an administrator run: kafka-configs --bootstrap-server "
                f"{self._cluster.connection.address} --alter --topic {topic.name} "
                f"--add-config {key}={wanted}"
            )
        return problem

    async def _find_or_create(self, plan: TopicPlan) -> Topic | None:
        with suppress(NoSuchTopic):
            topic = await self._cluster.topic(plan.name)
            self._missing.discard(plan.name)
            return topic
        if earlier := self._found.get(plan.name):
            if plan.name not in self._missing:  # whoever deleted it may be about to create it
                self._missing.add(plan.name)
                return None
            plan = plan._replace(partitions=earlier.partitions)
        await self._create(plan)
        self._missing.discard(plan.name)
        return await self._cluster.topic(plan.name)

    async def _create(self, plan: TopicPlan) -> None:
        """Settles for less if the broker insists. `_reconcile_topic` then warns of it."""
        replicas, config = self._topics.replication_factor or SAFE_REPLICAS, plan.config
        while True:
            try:
                return await self._cluster.create(plan.name, plan.partitions, replicas, config)
            except Refused as refusal:
                code, may_lower = refusal.code, replicas > 1 and not self._topics.replication_factor
                if code == KafkaError.INVALID_REPLICATION_FACTOR and may_lower:
                    replicas -= 1
                elif code in _NOT_ALLOWED and len(config) > 1:
                    config = {CLEANUP: config[CLEANUP]}
                elif code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    what = "the topics that `palate topics` lists"
                    if plan.name.startswith(f"{self._topics.recommendations}."):
                        what = f"it like {self._topics.recommendations}"
                    raise Outage(f"{refusal} Have an administrator create {what}.") from refusal
                else:
                    raise

    def _check_partitions(self) -> None:
        topics = self._topics
        partitions = {name: topic.partitions for name, topic in self._found.items()}
        for name in topics.single:
            if partitions[name] != 1 and name != topics.review:  # which only Palate writes to
                raise UserError(
                    f"{name} has {partitions[name]} partitions and must have one. Delete it, start "
                    "a worker to create it, and send its records again."
                )
        self._check_list_partitions(self._found[topics.recommendations], partitions[topics.log])

    def _check_list_partitions(self, topic: Topic, needed: int) -> None:
        if topic.partitions < needed:
            raise UserError(
                f"{topic.name} needs at least as many partitions as {self._topics.log}. Run: "
                f"kafka-topics --bootstrap-server {self._cluster.connection.address} --alter "
                f"--topic {topic.name} --partitions {needed}"
            )
