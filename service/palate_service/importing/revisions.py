"""Telling that a log is an earlier one, corrected or grown, so that no event is applied twice."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from palate.recommend.keys import key_of
from palate.records import Event
from palate_service.files.rows import BadRow, Row
from palate_service.process import in_background
from palate_service.store.imports import ImportedEventsStore

# Without times, two unrelated logs can share a few identical rows, and each of those is real.
SHARED_BY_A_REVISION = 0.5


class Revision:
    """Only a file of events can be one: other records do no harm twice."""

    def __init__(self, store: ImportedEventsStore, run: str) -> None:
        self._store, self._run = store, run
        self._sent: Any = ()  # the sorted hashes of the events that the earlier ones sent
        self._superseded: list[str] = []

    async def compare(self, rows: Iterable[Row | BadRow]) -> None:
        """Find the earlier imports whose first events this one mostly repeats."""
        beginnings, sent = await self._store.beginnings(), bytearray()
        if beginnings.keys() <= {self._run}:
            return
        import numpy as np  # Loading it takes as long as sending ten thousand events.

        events = (row.record for row in rows if isinstance(row, Row))
        own = await in_background(lambda: np.sort(_hashes(events)))
        for run, start in beginnings.items():
            if run != self._run and _is_in(array("q", start), own).mean() > SHARED_BY_A_REVISION:
                sent += (whole := await self._store.whole(run))
                self._superseded += [run] if _is_in(array("q", whole), own).all() else []
        self._sent = np.sort(np.frombuffer(sent, np.int64))

    def new(self, events: Sequence[Any]) -> Sequence[Any]:
        if not len(self._sent):
            return events
        return list(compress(events, ~_is_in(_hashes(events), self._sent)))

    async def remember(self, events: Sequence[Any]) -> None:
        if events and isinstance(events[0], Event):
            await self._store.add(self._run, _hashes(events).tobytes())

    async def finish(self) -> None:
        """Drop the imports that this one stands in for, or each day's would add a whole copy."""
        beginnings = await self._store.beginnings() if self._superseded else {}
        for run in self._superseded:
            # Only then is every revision of that one sure to be a revision of this.
            if beginnings.get(run) == beginnings.get(self._run):
                await self._store.drop(run)


def _hashes(events: Iterable[Event]) -> "array[int]":
    return array("q", (key_of(f"{event.user_id}\0{event.event_id}") for event in events))


def _is_in(hashes: "array[int]", ordered: Any) -> Any:
    return ordered.searchsorted(hashes, "right") > ordered.searchsorted(hashes, "left")
