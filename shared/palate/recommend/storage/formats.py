"""Training batches and snapshots: a header, then the statistics' part and the ranker's part.

Each part has its own version, and features go by name, so that one can change without the other.
A new field with a default needs no new version.
"""

import struct
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Raw, Struct
from xxhash import xxh3_64_intdigest

from palate.kernels.arrays import Records
from palate.recommend.ranker.examples import StoredExamples
from palate.recommend.ranker.model import StoredRanker
from palate.recommend.statistics.items import StoredStatistics
from palate.recommend.statistics.likes import LIKE
from palate.recommend.storage import format_1

FORMAT = 2
STATISTICS_VERSION, RANKER_VERSION = 1, 1

_BATCH_HEADER = struct.Struct("<I")  # format
_SNAPSHOT_HEADER = struct.Struct("<8sQQ")  # magic, format, checksum of the rest
_MAGIC = b"palate-b"

S = TypeVar("S")
R = TypeVar("R")


class TrainingBatch(NamedTuple):
    """What one worker's likes teach every worker. It names items, never users.

    It carries examples rather than gradients, so it does not go stale while it waits.
    """

    likes: Records
    examples: StoredExamples | None


class _Parts(Struct):
    statistics: tuple[int, Raw]  # a version, and what it describes
    ranker: tuple[int, Raw]


def encode_batch(batch: TrainingBatch) -> bytes:
    return _BATCH_HEADER.pack(FORMAT) + _encode_parts(batch.likes.tobytes(), batch.examples)


def decode_batch(data: bytes) -> TrainingBatch:
    """ValueError if it is damaged or too new."""
    if len(data) < _BATCH_HEADER.size:
        raise ValueError("it is damaged: it is too short")
    if _is_format_1(*_BATCH_HEADER.unpack_from(data)):
        return TrainingBatch(*format_1.read_batch(data))
    likes, examples = _decode_parts(data[_BATCH_HEADER.size :], bytes, StoredExamples | None)  # type: ignore[arg-type]
    return TrainingBatch(np.frombuffer(likes, LIKE), examples)


def encode_snapshot(statistics: StoredStatistics, ranker: StoredRanker) -> bytes:
    body = _encode_parts(statistics, ranker)
    return _SNAPSHOT_HEADER.pack(_MAGIC, FORMAT, xxh3_64_intdigest(body)) + body


def decode_snapshot(data: bytes) -> tuple[StoredStatistics, StoredRanker]:
    """ValueError if it is damaged or too new."""
    if len(data) < _SNAPSHOT_HEADER.size or not data.startswith(_MAGIC):
        raise ValueError("this is not a snapshot of the blend")
    _, version, checksum = _SNAPSHOT_HEADER.unpack_from(data)
    is_old, body = _is_format_1(version), memoryview(data)[_SNAPSHOT_HEADER.size :]
    if xxh3_64_intdigest(body) != checksum:
        raise ValueError("it is damaged: its checksum is wrong")
    if is_old:
        return format_1.read_snapshot(body)
    return _decode_parts(body, StoredStatistics, StoredRanker)


def _is_format_1(version: int) -> bool:
    _check_version("it has format", version, FORMAT)
    return version == 1


def _check_version(what: str, version: int, latest: int) -> None:
    if not 1 <= version <= latest:
        raise ValueError(f"{what} {version} and this Palate reads up to {latest}: upgrade it")


def _encode_parts(statistics: object, ranker: object) -> bytes:
    parts = {"statistics": (STATISTICS_VERSION, statistics), "ranker": (RANKER_VERSION, ranker)}
    return msgspec.msgpack.encode(parts)


def _decode_parts(body: bytes | memoryview, statistics: type[S], ranker: type[R]) -> tuple[S, R]:
    decode = msgspec.msgpack.decode
    try:
        parts = decode(body, type=_Parts)
        _check_version("its statistics have version", parts.statistics[0], STATISTICS_VERSION)
        _check_version("its ranker has version", parts.ranker[0], RANKER_VERSION)
        return decode(parts.statistics[1], type=statistics), decode(parts.ranker[1], type=ranker)
    except msgspec.MsgspecError as error:
        raise ValueError(f"it is damaged: {error}") from None
