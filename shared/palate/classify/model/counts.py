"""How often each feature was seen with each label: a sparse matrix that changes in place."""

import numpy as np
from numpy.typing import NDArray

from palate.classify.features.keys import KINDS, Keys, kind_of
from palate.kernels.compiling import kernel
from palate.kernels.table import look_up_all, new_table, put_all

# A feature's counts are `entries[start:start + size]`, sorted by label, with none of them zero.
FEATURE = np.dtype([("key", "i8"), ("start", "u4"), ("size", "u2"), ("capacity", "u2")])
ENTRY = np.dtype([("label", "u4"), ("count", "i4")])
UNKNOWN = 0  # the id of every key that was never added. Its feature has no counts.


class Counts:
    """Counts are integers, so that unlearning is exact. Labels are numbered from 0."""

    def __init__(self) -> None:
        self.features, self.entries = np.zeros(1, FEATURE), np.zeros(1, ENTRY)
        self.totals = np.zeros((KINDS, 0), np.int64)  # by kind and label
        self.vocabulary_sizes = np.zeros(KINDS, np.int64)  # features that have counts, by kind
        self._ids = new_table()  # from a key to an index into `features`
        self._used_features, self._used_entries = 1, 0

    def ids_of(self, keys: Keys) -> NDArray[np.int32]:
        """Each key's index into `features`, or UNKNOWN. `add` may renumber the features."""
        return np.maximum(look_up_all(self._ids, keys), UNKNOWN)

    def dense(self, ids: NDArray[np.int32]) -> NDArray[np.float32]:
        """These features' counts, of shape (ids, labels)."""
        features = self.features.take(ids)
        sizes = features["size"].astype(np.int64)
        entries = self.entries.take(_ranges(features["start"], sizes))
        matrix = np.zeros((len(ids), self.totals.shape[1]), np.float32)
        matrix[np.arange(len(ids)).repeat(sizes), entries["label"]] = entries["count"]
        return matrix

    def add(self, keys: Keys, labels: NDArray[np.int64], amounts: NDArray[np.int64]) -> None:
        """Add an amount, or take back one that was added, for each key and label."""
        ids = self._ensure_ids(keys)
        while len(ids):
            matrix = self.features, self.entries, self.totals, self.vocabulary_sizes
            done, self._used_entries = _add(*matrix, self._used_entries, ids, labels, amounts)
            ids, labels, amounts = ids[done:], labels[done:], amounts[done:]
            if len(ids):
                self._compact_entries()

    def relabel(self, before: list[str], after: list[str]) -> None:
        """Follow a change in the sorted labels. A label that goes must have no counts left."""
        numbers = {label: number for number, label in enumerate(after)}
        kept = [number for number, label in enumerate(before) if label in numbers]
        moves = np.array([numbers.get(label, 0) for label in before], np.uint32)
        totals, self.totals = self.totals, np.zeros((KINDS, len(after)), np.int64)
        self.totals[:, moves[kept]] = totals[:, kept]
        if before:
            labels = self.entries["label"][: self._used_entries]
            labels[:] = moves[labels]

    def _ensure_ids(self, keys: Keys) -> NDArray[np.int32]:
        """As `ids_of`, but a new key becomes a feature with no counts."""
        ids = self.ids_of(keys)
        absent = np.flatnonzero(ids == UNKNOWN)
        new_keys, which = np.unique(keys[absent], return_inverse=True)
        first, stop = self._used_features, self._used_features + len(new_keys)
        if stop > len(self.features):
            self._compact_features(room=len(new_keys))
            return self._ensure_ids(keys)
        self.features["key"][first:stop] = new_keys
        put_all(self._ids, new_keys, np.arange(first, stop, dtype=np.int32))
        ids[absent], self._used_features = first + which, stop
        return ids

    def _compact_features(self, room: int) -> None:
        """Drop the features that have no counts, and make room for at least `room` more."""
        kept = self.features.take(self.features["size"].nonzero()[0])
        capacity = 2 ** ((len(kept) + room + 1) * 5 // 4).bit_length() - 1  # fills a table
        self.features, self._ids = np.zeros(capacity, FEATURE), new_table(capacity)
        self.features[1 : len(kept) + 1], self._used_features = kept, len(kept) + 1
        put_all(self._ids, kept["key"].copy(), np.arange(1, len(kept) + 1, dtype=np.int32))

    def _compact_entries(self) -> None:
        """Close the gaps that moved and emptied features left, and double the room."""
        features = self.features[: self._used_features]
        capacities = np.where(features["size"], features["capacity"], 0).astype(np.int64)
        starts, used = capacities.cumsum() - capacities, int(capacities.sum())
        kept = self.entries.take(_ranges(features["start"], capacities))
        self.entries = np.zeros(2 * (used + self.totals.shape[1]) + 4096, ENTRY)
        self.entries[:used], self._used_entries = kept, used
        features["start"], features["capacity"] = starts, capacities


def _ranges(starts: NDArray[np.uint32], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """The indices of several ranges, end to end."""
    return np.asarray(np.arange(sizes.sum()) + (starts + sizes - sizes.cumsum()).repeat(sizes))


@kernel
def _add(
    features: NDArray[np.void],
    entries: NDArray[np.void],
    totals: NDArray[np.int64],
    vocabulary_sizes: NDArray[np.int64],
    used: int,
    ids: NDArray[np.int32],
    labels: NDArray[np.int64],
    amounts: NDArray[np.int64],
) -> tuple[int, int]:
    """Add `amounts[i]` to the count of feature `ids[i]` and label `labels[i]`, and to the totals.

    Returns how many were added before `entries` filled up, and how many entries are now `used`.
    """
    all_labels, entry_labels = totals.shape[1], entries["label"]
    for index in range(len(ids)):
        if used + all_labels > len(entries):
            return index, used
        feature, label = features[ids[index]], labels[index]
        start, size = np.int64(feature["start"]), np.int64(feature["size"])
        # Labels are distinct, so no more than `all_labels - size` are missing before this one.
        low, high = max(0, label - (all_labels - size)), min(size, label)
        at = low + np.searchsorted(entry_labels[start + low : start + high], label)

        if at == size or entries[start + at]["label"] != label:
            if size == feature["capacity"]:  # move to the end, with twice the room
                for offset in range(size):
                    entries[used + offset] = entries[start + offset]
                start = feature["start"] = np.int64(used)
                feature["capacity"] = max(1, min(2 * size, all_labels))
                used += feature["capacity"]
            for later in range(start + size, start + at, -1):
                entries[later] = entries[later - 1]
            entries[start + at]["label"], entries[start + at]["count"] = label, 0
            size += 1
        entries[start + at]["count"] += amounts[index]
        if entries[start + at]["count"] == 0:
            size -= 1
            for later in range(start + at, start + size):
                entries[later] = entries[later + 1]

        kind = kind_of(feature["key"])
        totals[kind, label] += amounts[index]
        vocabulary_sizes[kind] += int(size > 0) - int(feature["size"] > 0)
        feature["size"] = size
    return len(ids), used
