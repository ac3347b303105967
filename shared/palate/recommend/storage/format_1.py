"""Reads the training batches and snapshots of format 1, which stored features by position."""

import struct

import numpy as np

from palate.kernels.arrays import Records
from palate.recommend.ranker.examples import Examples, StoredExamples
from palate.recommend.ranker.model import StoredRanker
from palate.recommend.statistics.factors import FACTORS, LATEST_LIKES
from palate.recommend.statistics.items import ITEM, TOTALS, StoredStatistics
from palate.recommend.statistics.likes import LIKE
from palate.recommend.statistics.weights import NORMS

NAMES = """
    cosine cosine_last cosine_long shared_last title title_last novelty
    near linked after_last before_last after_recent before_recent near_long neighbours follows
    trending likes_4 likes_24 likes_150 likes_1000 likes_8000 likes_64000 has_trend
    audience age idle audience_gap audience_gap_last age_gap age_gap_last fresh young
    bias history focus liked_share recent_audience recent_age recent_idle last_audience last_idle
""".split()  # noqa: SIM905

_LIKE = np.dtype([("key", "<i8"), ("preceding", "<i8", 10), ("count", "<u4"), ("neutral", "<u4")])
_EXAMPLE = np.dtype([("features", "<f2", (42, 10)), ("corrections", "<f2", 10)])
_ITEM = np.dtype("<i8, (6,)<f8, <i8, <i8, <f4, <f4, <f8")  # the first fields of ITEM
_TOP_BYTES = 6 * 512 * 4
_HEAD = np.dtype(
    [
        ("likes", "<i8"),
        ("slots", "<i8"),
        ("seen", "<i8"),
        ("weights", "<f4", (17, 43)),  # with each unit's output weight last
        ("squares", "<f8", (42, 42)),
        ("rates", "<f4", (42, 42)),
        ("output_squares", "<f4", 17),
        ("examples", _EXAMPLE, 2048),
    ]
)


def read_batch(data: bytes) -> tuple[Records, StoredExamples]:
    _, like_count, example_count = struct.unpack_from("<III", data.ljust(12, b"\0"))
    middle = 12 + like_count * _LIKE.itemsize
    if len(data) != middle + example_count * _EXAMPLE.itemsize:
        raise ValueError("it is damaged: its length disagrees with its header")
    old, likes = np.frombuffer(data[12:middle], _LIKE), np.zeros(like_count, LIKE)
    likes[list(_LIKE.names or ())] = old
    return likes, _examples(np.frombuffer(data[middle:], _EXAMPLE))


def read_snapshot(body: memoryview) -> tuple[StoredStatistics, StoredRanker]:
    head = np.frombuffer(body, _HEAD, 1)[0]
    items = np.frombuffer(body, _ITEM, head["slots"], _HEAD.itemsize)
    edges = body[_HEAD.itemsize + items.nbytes + _TOP_BYTES :]
    totals = np.zeros(1, TOTALS)
    totals["likes"] = totals["clock"] = head["likes"]
    widened = np.zeros(len(items), ITEM)
    for name, old_name in zip(ITEM.names or (), _ITEM.names or (), strict=False):
        widened[name] = items[old_name]
    factors, latest = np.zeros(4 * FACTORS * len(items), np.uint8), bytes(4 * LATEST_LIKES)
    statistics = StoredStatistics(
        totals.tobytes(),
        widened.view(np.uint8).data,
        edges,
        bytes(NORMS.itemsize),
        factors.data,
        latest,
    )

    weights, outputs = head["weights"][:, :-1], head["weights"][:, -1].copy()
    outputs[0] = 1
    return (
        statistics,
        StoredRanker(
            min(int(head["seen"]), len(head["examples"])),  # which leaves no gap in a larger buffer
            weights.tobytes(),
            outputs.tobytes(),
            head["squares"].tobytes(),
            head["rates"].tobytes(),
            head["output_squares"].tobytes(),
            _examples(head["examples"][: head["seen"]]),
            weights.tobytes(),
            outputs.tobytes(),
        ),
    )


def _examples(records: Records) -> StoredExamples:
    return Examples(records["features"], records["corrections"]).dump(NAMES)
