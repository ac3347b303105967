"""librdkafka's in-memory cluster. It speaks Kafka's protocol and needs no Java, but it is not
Kafka: it drops old records and cannot create topics, so it serves the demo alone."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import Producer


@contextmanager
def memory_kafka(topics: Iterable[str]) -> Iterator[str]:
    """Give the cluster's address. It lives as long as the client that started it."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    for topic in topics:
        host.list_topics(topic, timeout=10)  # asking after a topic creates it
    [broker] = host.list_topics(timeout=10).brokers.values()
    yield f"{broker.host}:{broker.port}"
