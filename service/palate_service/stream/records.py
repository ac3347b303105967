"""Kafka records, on the way in and on the way out."""

import time
from collections.abc import Sequence
from typing import Protocol
from zlib import crc32

LOG_APPEND_TIME = 1

Headers = list[tuple[str, bytes]]
RawHeaders = Sequence[tuple[str, bytes | None]]
# Key, value and headers. A plain tuple, because one is made for every list and tag.
Outgoing = tuple[bytes | None, bytes | None, Headers]


class Incoming(Protocol):
    topic: str
    partition: int
    offset: int
    timestamp: int  # epoch milliseconds
    timestamp_type: int
    key: bytes | None
    value: bytes | None
    headers: RawHeaders


def partition_of(key: bytes, partitions: int) -> int:
    """Agrees with librdkafka's default. Stored profiles depend on it, so it must never change."""
    return crc32(key) % partitions


def header(record: Incoming, name: str) -> bytes | None:
    for found, value in record.headers:
        if found == name:
            return value
    return None


def number_in_header(record: Incoming, name: str) -> int | None:
    digits = header(record, name)
    return int(digits) if digits and digits.isdigit() and len(digits) < 19 else None


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def written_at(record: Incoming) -> int:
    """Kafka's timestamp. One that the producer set is not believed if it lies in the future."""
    if record.timestamp_type == LOG_APPEND_TIME:
        return record.timestamp
    return min(record.timestamp, now_ms()) if record.timestamp >= 0 else now_ms()
