"""Kafka records, on the way in and on the way out."""

from collections.abc import Sequence
from typing import Protocol
from zlib import crc32

Headers = list[tuple[str, bytes]]
# Key, value and headers. A plain tuple, because one is made for every list and tag.
Outgoing = tuple[bytes | None, bytes | None, Headers]


class Incoming(Protocol):
    topic: str
    partition: int
    offset: int
    timestamp: int  # epoch milliseconds
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


def partition_of(key: bytes, partitions: int) -> int:
    """Agrees with librdkafka's default. Stored profiles depend on it, so it must never change."""
    return crc32(key) % partitions


def header(record: Incoming, name: str) -> bytes | None:
    for found, value in record.headers:
        if found == name:
            return value
    return None
