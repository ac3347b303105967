"""The demo's throw-away servers and its worker."""

from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from confluent_kafka import Producer

from palate.records import InputRecord
from palate_service.app import create_app
from palate_service.client import Client
from palate_service.client.inputs import keyed
from palate_service.local.redis import LocalRedis
from palate_service.process import run_until_stopped, show_logs, until_first_ends
from palate_service.settings.loading import settings_from
from palate_service.settings.schema import Settings
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.reader import WAIT_MS, reading
from palate_service.topics import Topics


class MemoryCluster(Cluster):
    """The in-memory cluster has no controller, which is what describes and manages topics."""

    can_manage_topics = False
    long_poll_ms = WAIT_MS  # it holds an empty fetch for the whole wait, even if a record arrives

    async def brokers(self) -> list[str]:
        return [self.connection.address]

    async def topic(self, name: str) -> Topic:
        return Topic(name, id=name, partitions=4)  # it gives every topic four


def run_with_worker(work: Callable[[Client], Coroutine[Any, Any, None]], **values: object) -> None:
    """Run beside a real worker. The user's settings are not read, so their servers are safe."""
    show_logs("warning")
    with (
        TemporaryDirectory(prefix="palate-demo-") as folder,
        LocalRedis(Path(folder)) as redis,
        _memory_kafka(plan.name for plan in Topics(Settings()).plans) as kafka_url,
    ):
        servers = {"kafka_url": kafka_url, "redis_url": redis.url}
        settings = settings_from({"http_port": 0} | values | servers)

        async def run() -> None:
            async with Client(settings, MemoryCluster(settings.servers)) as client:
                app = create_app(settings, MemoryCluster(settings.servers))
                await until_first_ends(app.run(), work(client))

        run_until_stopped(run)


async def send_and_receive(
    client: Client, topic: str, records: Sequence[InputRecord], answer_topic: str
) -> list[bytes]:
    """Send records, and return as many of the worker's answers."""
    ranges = await client.cluster.offset_ranges(await client.cluster.topic(answer_topic))
    ends = {partition: held.end for partition, held in enumerate(ranges)}
    await client.inputs.send(topic, [keyed(record) for record in records])
    answers: list[bytes] = []
    async with reading(client.cluster, answer_topic, ends) as reader:
        while len(answers) < len(records):
            answers += [r.value for some in (await reader.read()).values() for r in some if r.value]
    return answers


@contextmanager
def _memory_kafka(topics: Iterable[str]) -> Iterator[str]:
    """The address of librdkafka's in-memory cluster, which lives as long as its client.

    It needs no Java, but it drops old records and cannot create topics, so it serves only the demo.
    """
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    for topic in topics:
        host.list_topics(topic, timeout=10)  # asking for a topic's metadata creates it
    [broker] = host.list_topics(timeout=10).brokers.values()
    yield f"{broker.host}:{broker.port}"
