"""The demo's throw-away servers and its worker."""

import logging
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from confluent_kafka import Producer

from palate.records import InputRecord
from palate_service.client import Client
from palate_service.inputs import keyed
from palate_service.local.redis import LocalRedis
from palate_service.process import run_until_stopped, show_logs, until_first_ends
from palate_service.settings.loading import settings_from
from palate_service.settings.schema import Settings
from palate_service.stream.reader import reading
from palate_service.topics import Topics
from palate_service.worker import Worker


def run_with_worker(work: Callable[[Client], Coroutine[Any, Any, None]], **values: object) -> None:
    """Run beside a real worker. The user's settings are not read, so their servers are safe."""
    show_logs(logging.WARNING)
    with (
        TemporaryDirectory(prefix="palate-demo-") as folder,
        LocalRedis(Path(folder)) as redis,
        _memory_kafka(plan.name for plan in Topics(Settings()).plans) as kafka_url,
    ):
        servers = {"kafka_url": kafka_url, "redis_url": redis.url, "http_port": 0}
        settings = settings_from(values | servers)

        async def run() -> None:
            async with Client(settings) as client:
                await until_first_ends(Worker(settings, create_topics=False).run(), work(client))

        run_until_stopped(run)


async def send_and_receive(
    client: Client, topic: str, records: Sequence[InputRecord], answer_topic: str
) -> list[bytes]:
    """Send records, and return as many of the worker's answers."""
    spans = await client.cluster.spans(await client.cluster.topic(answer_topic))
    ends = {partition: span.end for partition, span in enumerate(spans)}
    await client.inputs.send(topic, map(keyed, records))
    answers: list[bytes] = []
    async with reading(client.cluster.connection, answer_topic, ends) as reader:
        while len(answers) < len(records):
            answers += [record.value for record in await reader.read() if record.value]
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
