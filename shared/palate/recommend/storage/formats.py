"""Training batches and snapshots: a header, then a part each for statistics, ranker and counts.

Each part has its own version, and features go by name, so that one can change without the other.
A new field with a default needs no new version.
"""

import struct
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw
from xxhash import xxh3_64_intdigest

from palate.kernels.arrays import Records
from palate.recommend.ranker.examples import StoredExamples
from palate.recommend.ranker.model import StoredRanker
from palate.recommend.statistics.counts import StoredCounts
from palate.recommend.statistics.items import StoredStatistics
from palate.recommend.statistics.likes import LIKE
from palate.recommend.statistics.lines import LINE
from palate.recommend.storage import format_1

FORMAT = 2
VERSIONS = {"statistics": 1, "ranker": 1, "counts": 1}

_BATCH_HEADER = struct.Struct("<I")  # format
_SNAPSHOT_HEADER = struct.Struct("<8sQQ")  # magic, format, checksum of the rest
_MAGIC = b"palate-b"
_encoder = msgspec.msgpack.Encoder()

NO_LINES = np.zeros(0, LINE)


class TrainingBatch(NamedTuple):
    """What one worker's likes teach every worker. It names items, never users.

    It carries examples rather than gradients, so it does not go stale while it waits.
    """

    likes: Records
    examples: StoredExamples | None
    lines: Records = NO_LINES
    shown: bytes = b""  # the keys of new items, for `Trials`


_Parts = dict[str, tuple[int, Raw]]  # by name, a version and what it describes


def encode_batch(batch: TrainingBatch) -> bytes:
    parts = _versioned(batch.likes.tobytes(), batch.examples, (batch.lines.tobytes(), batch.shown))
    return _BATCH_HEADER.pack(FORMAT) + _encoder.encode(parts)


def decode_batch(data: bytes) -> TrainingBatch:
    """ValueError if it is damaged or too new."""
    if len(data) < _BATCH_HEADER.size:
        raise ValueError("it is damaged: it is too short")
    if _is_format_1(*_BATCH_HEADER.unpack_from(data)):
        return TrainingBatch(*format_1.read_batch(data))
    kinds = bytes, StoredExamples | None, tuple[bytes, bytes]
    likes, examples, (lines, shown) = _decode_parts(data[_BATCH_HEADER.size :], kinds)
    return TrainingBatch(np.frombuffer(likes, LIKE), examples, np.frombuffer(lines, LINE), shown)


def encode_snapshot(
    statistics: StoredStatistics, ranker: StoredRanker, counts: StoredCounts, into: bytearray
) -> None:
    """Overwrite `into`. Most parts are views of the blend's arrays, which must not change yet."""
    _encoder.encode_into(_versioned(statistics, ranker, counts), into, _SNAPSHOT_HEADER.size)
    checksum = xxh3_64_intdigest(memoryview(into)[_SNAPSHOT_HEADER.size :])
    _SNAPSHOT_HEADER.pack_into(into, 0, _MAGIC, FORMAT, checksum)


def decode_snapshot(data: bytes | bytearray) -> tuple[StoredStatistics, StoredRanker, StoredCounts]:
    """ValueError if it is damaged or too new."""
    if len(data) < _SNAPSHOT_HEADER.size or not data.startswith(_MAGIC):
        raise ValueError("this is not a snapshot of the blend")
    _, version, checksum = _SNAPSHOT_HEADER.unpack_from(data)
    is_old, body = _is_format_1(version), memoryview(data)[_SNAPSHOT_HEADER.size :]
    if xxh3_64_intdigest(body) != checksum:
        raise ValueError("it is damaged: its checksum is wrong")
    if is_old:
        return *format_1.read_snapshot(body), StoredCounts()
    return _decode_parts(body, (StoredStatistics, StoredRanker, StoredCounts))


def _is_format_1(version: int) -> bool:
    _check_version("it has format", version, FORMAT)
    return version == 1


def _check_version(what: str, version: int, latest: int) -> None:
    if not 1 <= version <= latest:
        raise ValueError(f"{what} {version} and this Palate reads up to {latest}: upgrade it")


def _versioned(*parts: object) -> dict[str, tuple[int, object]]:
    pairs = zip(VERSIONS.items(), parts, strict=True)
    return {name: (version, part) for (name, version), part in pairs}


def _decode_parts(body: bytes | memoryview, kinds: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
    decode, found = msgspec.msgpack.decode, []
    try:
        parts = decode(body, type=_Parts)
        for (name, latest), kind in zip(VERSIONS.items(), kinds, strict=True):
            _check_version(f"its part `{name}` has version", parts[name][0], latest)
            found.append(decode(parts[name][1], type=kind))
    except (msgspec.MsgspecError, KeyError) as error:
        raise ValueError(f"it is damaged: {error}") from None
    statistics, ranker, counts = found
    return statistics, ranker, counts
