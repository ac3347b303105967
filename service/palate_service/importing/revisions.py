"""Telling that a log is an earlier one, corrected or grown, so that no event is applied twice."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.recommend.keys import key_of
from palate.records import Event
from palate_service.files.reader import RecordFile
from palate_service.files.rows import Row
from palate_service.process import in_background
from palate_service.store.imports import ImportedEventsStore

# Without times, two unrelated logs can share a few identical rows, and each of those is real.
SHARED_BY_A_REVISION = 0.5
HASH = np.dtype("<i8")


class Revision:
    """Only a file of events can be one: other records do no harm twice."""

    def __init__(self, store: ImportedEventsStore, file: RecordFile, run: str) -> None:
        self._store, self._file, self._run = store, file, run
        self._sent: NDArray[np.int64] = np.zeros(0, HASH)
        self._superseded: list[str] = []

    async def compare(self) -> None:
        """Find the earlier imports whose first events this one mostly repeats."""
        beginnings = await self._store.beginnings() if self._file.kind == "events" else {}
        beginnings.pop(self._run, None)
        if not beginnings:
            return
        events = (row.record for row in self._file if isinstance(row, Row))
        own = await in_background(lambda: np.sort(_hashes(events)))
        sent = [self._sent]
        for run, beginning in beginnings.items():
            if _is_in(np.frombuffer(beginning, HASH), own).mean() > SHARED_BY_A_REVISION:
                sent.append(np.frombuffer(await self._store.whole(run), HASH))
                if _is_in(sent[-1], own).all():
                    self._superseded.append(run)
        self._sent = np.concatenate(sent)
        self._sent.sort()

    def new(self, events: Sequence[Any]) -> Sequence[Any]:
        if not len(self._sent):
            return events
        repeated = _is_in(_hashes(events), self._sent).tolist()
        return [event for event, is_repeat in zip(events, repeated, strict=True) if not is_repeat]

    async def remember(self, events: Sequence[Any]) -> None:
        if events and self._file.kind == "events":
            await self._store.add(self._run, _hashes(events).tobytes())

    async def finish(self) -> None:
        """Drop the imports that this one stands in for, or each day's would add a whole copy."""
        beginnings = await self._store.beginnings() if self._superseded else {}
        for run in self._superseded:
            # Only then is every revision of that one sure to be a revision of this.
            if beginnings.get(run) == beginnings.get(self._run):
                await self._store.drop(run)


def _hashes(events: Iterable[Event]) -> NDArray[np.int64]:
    return np.fromiter((key_of(f"{e.user_id}\0{e.event_id}") for e in events), HASH)


def _is_in(hashes: NDArray[np.int64], ordered: NDArray[np.int64]) -> NDArray[np.bool_]:
    return ordered.searchsorted(hashes, "right") > ordered.searchsorted(hashes, "left")
