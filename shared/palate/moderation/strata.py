"""Grouping tags by what they said and how confidently, to sample and to weigh them."""

from typing import NamedTuple
from zlib import crc32

from palate.records import Tag

SURE = 10  # the band of sure tags. The others' is their confidence in tenths, from 0 to 9


class Stratum(NamedTuple):
    labels: tuple[str, ...]
    band: int


def band_of(tag: Tag) -> int:
    return SURE if tag.sure else min(int(tag.confidence * SURE), SURE - 1)


def stratum_of(tag: Tag) -> Stratum | None:
    """None if the model could not answer. That no label fits is an answer.

    >>> stratum_of(Tag("m", "default", "spam", 0.67, False, {}))
    Stratum(labels=('spam',), band=6)
    >>> stratum_of(Tag("m", "genres", None, 0.95, True, {}, labels=[]))
    Stratum(labels=(), band=10)
    """
    if tag.label is None and tag.reason is not None:
        return None
    labels = [tag.label] if tag.labels is None and tag.label else tag.labels or []
    return Stratum(tuple(sorted(labels)), band_of(tag))


def is_sampled(message_id: str, share: float) -> bool:
    """Decided by the id, so that every worker and every replay picks the same messages."""
    return crc32(message_id.encode()) < share * 2**32
