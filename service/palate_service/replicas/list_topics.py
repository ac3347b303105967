"""Which scenarios a worker publishes, and the topics that they go to.

Trouble with a scenario's topic must not stop the default lists. So that scenario is left out
until its topic works, and the sweeper then makes up for what was missed.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from palate.recommend.keys import key_of
from palate.recommend.lists.scenarios import DEFAULT_SCENARIO, Scenario, Scenarios, StoredScenario
from palate.records import InvalidRecord
from palate_service.client import Client
from palate_service.errors import Outage, UserError
from palate_service.stream.cluster import NoSuchTopic, Topic
from palate_service.stream.publisher import ByPartition, Publisher
from palate_service.stream.table import Table
from palate_service.topics.provisioning import CHECK_SECONDS, Provisioner

POLL_SECONDS = 0.1
PUBLISH_SECONDS = 3.0  # the longest that a scenario's topic may hold up a batch
MIN_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 1.0, 30.0

log = logging.getLogger("palate")


class Target(NamedTuple):
    """A topic of lists. If its scenario is no longer published, it is only given nulls."""

    stored: StoredScenario
    is_published: bool
    stamp: int  # differs for each revision and each re-created topic


class _Pause(NamedTuple):
    reason: str
    seconds: float
    until: float


class ListTopics:
    def __init__(
        self, client: Client, table: Table[StoredScenario], check: Callable[[Scenario], None]
    ) -> None:
        """`check` raises `InvalidRecord` for a scenario that this worker cannot rank."""
        self.warnings: list[str] = []
        self._client, self._table, self._check = client, table, check
        self._scenarios = Scenarios(table.values)
        self._provisioner = Provisioner(client.cluster, client.topics)
        self._topics: dict[str, Topic | None] = {}  # None if it is gone and not needed
        self._pauses: dict[str, _Pause] = {}  # kept until a write succeeds, so that they grow
        self._publishers: dict[str, Publisher] = {}
        self._targets: dict[str, Target] = {}
        self._left_out: list[str] = []
        self._revision, self._resolved_changes = 0, -1

    @property
    def targets(self) -> Mapping[str, Target]:
        """By scenario, and always with `default`."""
        self._resolve()
        return self._targets

    @property
    def revision(self) -> int:
        """Rises when the targets change."""
        self._resolve()
        return self._revision

    @property
    def problems(self) -> list[str]:
        """Why each scenario that has a topic, and is no target, is left out."""
        self._resolve()
        return [self._problem(name) for name in self._left_out]

    async def run(self) -> None:
        checked_at, changes = time.monotonic(), self._table.changes
        while True:
            await asyncio.sleep(POLL_SECONDS)
            now = time.monotonic()
            may_resume = any(n in self._left_out and p.until < now for n, p in self._pauses.items())
            if may_resume or changes != self._table.changes or now > checked_at + CHECK_SECONDS:
                checked_at, changes = now, self._table.changes
                await self.provision()

    async def provision(self) -> None:
        """Create and mend the published scenarios' topics, and find those of the others."""
        warnings = []
        for name, stored in self._scenarios.all(with_deleted=True).items():
            is_paused = name in self._pauses and self._pauses[name].until > time.monotonic()
            if stored.has_topic and not is_paused:
                try:
                    self._topics[name], found = await self._find(stored)
                    warnings += found
                    self._resolved_changes = -1
                except UserError as error:
                    is_blip = isinstance(error, Outage) and not isinstance(error, NoSuchTopic)
                    if not (is_blip and self._topics.get(name)):
                        self.pause(name, str(error))
        self.warnings = warnings

    async def publish(self, lists: Mapping[str, ByPartition]) -> dict[str, str]:
        """Write the lists of scenarios other than `default`. Returns why any of them failed."""
        failures = await asyncio.gather(*map(self._publish, lists, lists.values()))
        return {name: reason for name, reason in zip(lists, failures, strict=True) if reason}

    def pause(self, name: str, reason: str) -> None:
        """Leave a scenario out, for twice as long each time."""
        earlier = self._pauses.get(name)
        seconds = min(2 * earlier.seconds, MAX_PAUSE_SECONDS) if earlier else MIN_PAUSE_SECONDS
        self._pauses[name] = _Pause(reason, seconds, time.monotonic() + seconds)
        self._topics.pop(name, None)
        self._resolved_changes = -1
        self._resolve()
        if not earlier or earlier.reason != reason:
            log.warning("%s", self._problem(name))

    async def _find(self, stored: StoredScenario) -> tuple[Topic | None, list[str]]:
        client = self._client
        if stored.is_published and client.cluster.can_manage_topics:
            return await self._provisioner.list_topic(stored.name, await client.log.partitions())
        try:
            return await client.cluster.topic(client.topics.lists(stored.name)), []
        except NoSuchTopic:
            return None, []

    async def _publish(self, name: str, records: ByPartition) -> str | None:
        topic = self._client.topics.lists(name)
        if name not in self._publishers:
            self._publishers[name] = self._client.publisher()
        try:
            async with asyncio.timeout(PUBLISH_SECONDS):
                await self._publishers[name].publish(topic, records)
        except Outage as outage:
            return str(outage)
        except TimeoutError:
            return f"Kafka took over {PUBLISH_SECONDS:g} s to take records for {topic}."
        self._pauses.pop(name, None)
        return None

    def _resolve(self) -> None:
        if self._resolved_changes == self._table.changes:
            return
        self._resolved_changes, self._left_out = self._table.changes, []
        default = self._scenarios.default
        if not self._can_rank(default):
            default = StoredScenario(DEFAULT_SCENARIO, Scenario())
        stamp = _stamp(default) if default.revision else 0
        targets = {DEFAULT_SCENARIO: Target(default, True, stamp)}
        for name, stored in self._table.values.items():
            if topic := self._topics.get(name):
                is_published = stored.is_published and self._can_rank(stored)
                targets[name] = Target(stored, is_published, _stamp(stored, topic.id))
            elif stored.has_topic and (stored.is_published or name not in self._topics):
                self._left_out.append(name)
        self._revision += targets != self._targets
        self._targets = targets

    def _can_rank(self, stored: StoredScenario) -> bool:
        try:
            self._check(stored.scenario)
        except InvalidRecord:  # `palate status` warns of it
            return False
        return True

    def _problem(self, name: str) -> str:
        pause = self._pauses.get(name)
        return (
            f"The scenario {name} is waiting for its topic. {pause.reason if pause else ''}".strip()
        )


def _stamp(stored: StoredScenario, topic_id: str = "") -> int:
    """Two changes that race can share a revision, so the time counts too."""
    return key_of(f"{stored.revision} {stored.changed_at} {topic_id}") % 2**32
