"""Asking Kafka about topics and groups, and changing topics."""

import asyncio
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from math import inf
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from confluent_kafka import (
    KafkaError,
    KafkaException,
    TopicCollection,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewTopic,
)

from palate_service.errors import Outage, UserError
from palate_service.settings.schema import Servers
from palate_service.stream.aiokafka_internals import load_metadata
from palate_service.stream.connection import TIMEOUT_SECONDS, Connection
from palate_service.stream.retrying_client import RetryingClient

RETRY_SECONDS = 0.1
# What brokers answer while a leader or the controller is changing.
_TRANSIENT = {
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.NOT_CONTROLLER,
}


class Topic(NamedTuple):
    name: str
    id: str  # changes when the topic is re-created
    partitions: int


class OffsetRange(NamedTuple):
    """The offsets that a partition holds."""

    earliest: int
    end: int


class Commit(NamedTuple):
    """A group's position on a partition."""

    offset: int
    metadata: str = ""  # whatever the agent left for the partition's next owner
    topic_id: str = ""  # Kafka's own tools, resetting a group, leave it empty

    def is_on(self, topic: Topic) -> bool:
        return self.topic_id in (topic.id, "")


class Config(NamedTuple):
    """One setting of a topic."""

    value: str
    is_inherited: bool  # from the broker, as nobody has set it on the topic


class Refused(Outage):
    """The broker answered with an error."""

    def __init__(self, purpose: str, error: KafkaError) -> None:
        self.code, self.reason = error.code(), error.str().removeprefix("Broker: ").rstrip(".")
        super().__init__(f"Kafka would not {purpose}: {self.reason}.")


class NoSuchTopic(Outage):
    def __init__(self, name: str) -> None:
        super().__init__(f"Kafka has no topic {name}. Workers create Palate's own.")


class Cluster:
    """Connects on first use. Each call waits out a change of leader."""

    can_manage_topics = True
    # Kafka answers a fetch as soon as it has a record, so a long wait only saves requests.
    # A request for metadata may queue behind it, so it must stay under SILENT_BROKER_SECONDS.
    long_poll_ms = 1500

    def __init__(self, servers: Servers) -> None:
        self.connection = Connection(servers)
        self._admins: list[AdminClient] = []  # none or one
        self._creating_admin = asyncio.Lock()
        # One that outlives the interpreter can crash it, as its threads are still using OpenSSL.
        weakref.finalize(self, self._admins.clear)
        self._connection_errors: dict[int, str] = {}  # by code, since the last answer
        self._created_at: dict[str, float] = {}
        self._recent_topics: dict[str, tuple[float, Topic]] = {}  # each with when it was found
        # confluent-kafka's admin client is not used for offsets. When a broker fails it can give
        # -1 with no error, and it reads past the end of a commit's metadata.
        self._groups = self._client(AIOKafkaAdminClient)
        self._committed = self._client(AIOKafkaConsumer, isolation_level="read_committed")
        self._uncommitted = self._client(AIOKafkaConsumer, isolation_level="read_uncommitted")

    async def close(self) -> None:
        await asyncio.gather(
            *(c.close() for c in (self._groups, self._committed, self._uncommitted))
        )

    async def brokers(self) -> list[str]:
        """The addresses of those that are alive."""
        [cluster] = await self._ask("list", "its brokers", lambda a, **t: [a.describe_cluster(**t)])
        return [
            f"[{n.host}]:{n.port}" if ":" in n.host else f"{n.host}:{n.port}" for n in cluster.nodes
        ]

    async def aiokafka_options(self) -> dict[str, Any]:
        """With only the live brokers, since aiokafka would wait on each silent one in turn."""
        return {**self.connection.aiokafka_options, "bootstrap_servers": await self.brokers()}

    async def topic(self, name: str) -> Topic:
        found = await self._describe(name)
        uuid = found.topic_id
        high, low = uuid.get_most_significant_bits(), uuid.get_least_significant_bits()
        if not (high or low):
            raise UserError(
                f"Kafka gives {name} no topic id, so Palate could not tell if it were re-created. "
                "It needs Kafka 2.8 or later, with inter.broker.protocol.version 2.8 or later."
            )
        return Topic(name, f"{high % 2**64:016x}{low % 2**64:016x}", len(found.partitions))

    async def recent_topic(self, name: str, seconds: float = 1.0) -> Topic:
        """As `topic`, but up to this old, which spares a writer a round trip."""
        asked_at, topic = self._recent_topics.get(name, (-inf, None))
        if topic is None or time.monotonic() - asked_at > seconds:
            topic = await self.topic(name)
            self._recent_topics[name] = time.monotonic(), topic
        return topic

    async def create(
        self, name: str, partitions: int, replicas: int, config: Mapping[str, str]
    ) -> None:
        topic = NewTopic(name, partitions, replicas, config=dict(config))
        try:
            await self._ask("create", name, lambda a, **t: a.create_topics([topic], **t).values())
        except Refused as refusal:
            if refusal.code != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
        self._created_at[name] = time.monotonic()

    async def replicas(self, name: str) -> int:
        """The fewest replicas that any partition has."""
        return min(len(partition.replicas) for partition in (await self._describe(name)).partitions)

    async def config(self, name: str) -> dict[str, Config]:
        topic = ConfigResource("topic", name)
        [found] = await self._ask(
            "show the settings of", name, lambda a, **t: a.describe_configs([topic], **t).values()
        )
        own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
        return {key: Config(entry.value, entry.source != own) for key, entry in found.items()}

    async def configure(self, name: str, key: str, value: str) -> None:
        entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
        topic = ConfigResource("topic", name, incremental_configs=[entry])
        await self._ask(
            f"set {key} on", name, lambda a, **t: a.incremental_alter_configs([topic], **t).values()
        )

    async def offset_ranges(self, topic: Topic) -> list[OffsetRange]:
        earliest = await _offsets(self._committed, topic, AIOKafkaConsumer.beginning_offsets)
        return list(map(OffsetRange, earliest, await self.ends(topic)))

    async def ends(self, topic: Topic, committed_only: bool = True) -> list[int]:
        """Each partition's next offset. By default, an open transaction holds that back."""
        client = self._committed if committed_only else self._uncommitted
        return await _offsets(client, topic, AIOKafkaConsumer.end_offsets)

    async def offsets_at(self, topic: Topic, milliseconds: int) -> list[int | None]:
        """Each partition's first offset from this epoch time on, or None if it has none."""
        since = max(0, milliseconds)
        found = await _offsets(
            self._committed,
            topic,
            lambda c, wanted: c.offsets_for_times(dict.fromkeys(wanted, since)),
        )
        return [first.offset if first else None for first in found]

    async def commits(self, group: str, topic: Topic) -> dict[int, Commit]:
        """Including any that were made on an earlier topic of this name."""
        found = await self._groups.ask(
            f"give the offsets of {group}",
            lambda admin: admin.list_consumer_group_offsets(group, partitions=_partitions(topic)),
        )
        commits = {}
        for tp, (offset, text) in found.items():
            if offset >= 0:
                # A tool that copies commits with confluent-kafka adds a zero byte.
                topic_id, _, metadata = (text or "").rstrip("\0").partition(" ")
                commits[tp.partition] = Commit(offset, metadata, topic_id)
        return commits

    def _client(self, kind: Any, **options: str) -> RetryingClient:
        async def create() -> Any:
            return kind(**await self.aiokafka_options(), **options)

        return RetryingClient(self.connection, create)

    async def _describe(self, name: str) -> Any:
        names = TopicCollection([name])
        [found] = await self._ask(
            "describe", name, lambda a, **t: a.describe_topics(names, **t).values()
        )
        return found

    async def _ask(self, verb: str, name: str, request: Callable[..., Iterable[Any]]) -> list[Any]:
        """The results of the futures that `request(admin, request_timeout=...)` returns."""
        purpose, started = f"{verb} {name}", time.monotonic()
        while (waited := time.monotonic() - started) < TIMEOUT_SECONDS:
            # The first tries are short, since the next may go to another broker.
            answers = await self._try(request, min(1 + waited, TIMEOUT_SECONDS + 0.1 - waited))
            failure = next((a for a in answers if isinstance(a, BaseException)), None)
            if failure is None:
                self._connection_errors.clear()
                return answers
            if not isinstance(failure, KafkaException):
                raise failure
            error = failure.args[0]
            if error.code() >= KafkaError.UNKNOWN:  # lower codes are the client's own
                self._connection_errors.clear()
                if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    # Each broker learns of a new topic in its own time.
                    if started > self._created_at.get(name, -inf) + TIMEOUT_SECONDS:
                        raise NoSuchTopic(name)
                elif error.code() not in _TRANSIENT:
                    raise Refused(purpose, error)
            elif outage := self._connection_outage():
                raise outage from failure
            await asyncio.sleep(RETRY_SECONDS)
        raise self.connection.too_slow(purpose) from failure

    async def _try(self, request: Callable[..., Iterable[Any]], seconds: float) -> list[Any]:
        """Each result or exception. It raises none, or a traceback would keep the client alive."""
        await self.connection.renew_token()
        async with self._creating_admin:
            if not self._admins:
                errors = self._connection_errors
                on_error: Any = {
                    "error_cb": lambda error: errors.update({error.code(): error.str()})
                }
                options = self.connection.confluent_options | on_error
                # On a thread, since with OAuth it sleeps for a second.
                self._admins.append(await asyncio.to_thread(AdminClient, options))
        admin, started = self._admins[0], time.monotonic()
        futures = map(asyncio.wrap_future, request(admin, request_timeout=seconds))
        # Shielded, as confluent-kafka cannot cancel a request.
        answers = await asyncio.shield(asyncio.gather(*futures, return_exceptions=True))
        admin.poll(0)  # calls `on_error`
        if time.monotonic() - started >= seconds > 2 and admin in self._admins:
            self._admins.clear()  # it would go on asking a frozen broker for a minute
        return answers

    def _connection_outage(self) -> Outage | None:
        server, errors = f"Kafka at {self.connection.address}", self._connection_errors
        if KafkaError._AUTHENTICATION in errors:
            return self.connection.login_failed()
        if "certificate verify failed" in errors.get(KafkaError._SSL, ""):
            return Outage(f"{server} has a certificate that is not trusted. Check kafka_ca_file.")
        return self.connection.unreachable() if KafkaError._ALL_BROKERS_DOWN in errors else None


def _partitions(topic: Topic) -> list[TopicPartition]:
    return [TopicPartition(topic.name, number) for number in range(topic.partitions)]


async def _offsets(client: RetryingClient, topic: Topic, call: Callable[..., Any]) -> list[Any]:
    """The answer of `call(consumer, partitions)` for each partition."""

    async def request(consumer: AIOKafkaConsumer) -> Any:
        await load_metadata(consumer, topic.name)
        return await call(consumer, _partitions(topic))

    found = await client.ask(f"give the offsets of {topic.name}", request)
    return [found[partition] for partition in _partitions(topic)]
