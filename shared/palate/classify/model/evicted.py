"""What is remembered of evicted examples, so that they can still be counted and unlearned."""

from typing import Generic, TypeVar

import numpy as np
from xxhash import xxh3_64_intdigest

Group = TypeVar("Group")


class EvictedKeys(Generic[Group]):
    """Each key's group and timestamp, in 24 bytes: arrays sorted by a hash of the key."""

    def __init__(self) -> None:
        self._hashes, self._groups = np.zeros(0, np.int64), np.zeros(0, object)
        self._timestamps = np.zeros(0)  # NaN marks a key that has gone
        self._unsorted: dict[int, tuple[Group, float]] = {}

    def add(self, key: str, group: Group, timestamp: float) -> None:
        self._unsorted[_hash(key)] = group, timestamp
        if len(self._unsorted) > 64 + len(self._hashes) // 16:
            self._merge()

    def pop(self, key: str) -> Group | None:
        if not self._unsorted and not len(self._hashes):
            return None
        hashed = _hash(key)
        if hashed in self._unsorted:
            return self._unsorted.pop(hashed)[0]
        at = self._hashes.searchsorted(hashed)
        if at == len(self._hashes) or self._hashes[at] != hashed:
            return None
        group: Group | None = self._groups[at]
        self._groups[at], self._timestamps[at] = None, np.nan
        return group

    def pop_older(self, cutoff: float) -> list[Group]:
        """The group of each key whose timestamp is before the cutoff."""
        self._merge()
        older = self._timestamps < cutoff
        groups = list(self._groups[older])
        self._groups[older], self._timestamps[older] = None, np.nan
        return groups

    def _merge(self) -> None:
        new, self._unsorted = self._unsorted, {}
        hashes = np.append(self._hashes, np.fromiter(new, np.int64))
        groups = np.append(self._groups, np.fromiter((x for x, _ in new.values()), object))
        timestamps = np.append(self._timestamps, [time for _, time in new.values()])
        order = hashes.argsort(kind="stable")
        kept = order[~np.isnan(timestamps[order])]
        self._hashes, self._groups, self._timestamps = hashes[kept], groups[kept], timestamps[kept]


def _hash(key: str) -> int:
    return xxh3_64_intdigest(key.encode()) >> 1
