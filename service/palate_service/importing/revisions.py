"""Telling that a log is an earlier one, corrected or grown, so that no event is applied twice."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import compress, islice
from typing import Any

from msgspec.structs import replace

from palate.recommend.keys import key_of
from palate.records import Event
from palate_service.client import Client
from palate_service.errors import UserError
from palate_service.files.ordering import SortedLog
from palate_service.files.reader import RecordFile
from palate_service.files.rows import Row
from palate_service.process import in_background
from palate_service.store.imports import ImportedEventsStore

BATCH_ROWS = 2000  # small, so that no partition's events run far ahead of another's
# Without times, two unrelated logs can share a few identical rows, and each of those is real.
SHARED_BY_A_REVISION = 0.5


class Revision:
    """Only a file of events can be one: other records do no harm twice."""

    def __init__(self, client: Client, topic_id: str, file: RecordFile, run: str) -> None:
        self._store = ImportedEventsStore(client.redis, client.settings.prefix, topic_id)
        self._file, self._run = file, run
        self._sent: Any = ()  # the sorted hashes of the events that the earlier ones sent
        self._superseded: list[str] = []
        self._changed: list[str] = []  # those that made other events of the same rows

    async def compare(self, force: bool) -> None:
        """Find the earlier imports of this file, or whose first events it mostly repeats."""
        beginnings, sent, file = await self._store.beginnings(), bytearray(), self._file
        beginnings.pop(self._run, None)
        if not beginnings:
            return
        import numpy as np  # Loading it takes as long as sending ten thousand events.

        reread = await self._store.read_otherwise(file.start, file.reading)
        bare: Any = await in_background(lambda: np.sort(_hashes(_bare(file))))
        events = (row.record for row in file if isinstance(row, Row))
        own: Any = await in_background(lambda: np.sort(_hashes(events)))
        for run, first in beginnings.items():
            if run in reread or _repeats(first, own):
                sent += (whole := await self._store.whole(run))
                if _is_in(array("q", whole), own).all():
                    self._superseded.append(run)
                elif run in reread:
                    self._changed.append(run)
        if not sent:  # A log that has gained times or prices has other ids for the same events.
            self._changed = [run for run, first in beginnings.items() if _repeats(first, bare)]
        self._sent = np.sort(np.frombuffer(sent, np.int64))
        if self._changed and not force and (new := (~_is_in(own, self._sent)).sum()):
            raise UserError(
                f"This log was imported with other flags or columns. Now it has {new:,} different "
                "events, so its rows would count twice. Nothing was sent. To start over, use an "
                "empty deployment, such as a new `prefix`. To send them anyway, add --force."
            )

    def new(self, events: Sequence[Any]) -> Sequence[Any]:
        if not len(self._sent):
            return events
        return list(compress(events, ~_is_in(_hashes(events), self._sent)))

    async def remember(self, events: Sequence[Any]) -> None:
        if events and (file := self._file).kind == "events":
            await self._store.add(self._run, _hashes(events).tobytes(), file.start, file.reading)

    async def finish(self) -> None:
        """Drop the imports that this one stands in for, or each day's would add a whole copy."""
        beginnings = await self._store.beginnings() if self._superseded else {}
        for run in self._superseded:
            # Only then is every revision of that one sure to be a revision of this.
            if beginnings.get(run) == beginnings.get(self._run):
                await self._store.drop(run)
        for run in self._changed:  # The user has accepted the change.
            await self._store.forget_reading(self._file.start, run)


def _bare(file: RecordFile) -> Iterator[Event]:
    """The first events as they would be with no times, prices or baskets."""
    first = islice(file.parser.rows(lambda done: None), BATCH_ROWS)
    rows = [row for row in first if isinstance(row, Row)]
    for row in rows:
        row.record = replace(row.record, timestamp=None, value=None, basket_id=None)
    return (row.record for row in SortedLog(iter(rows), BytesIO()).rows("") if type(row) is Row)


def _repeats(beginning: bytes, ordered: Any) -> bool:
    return bool(_is_in(array("q", beginning), ordered).mean() > SHARED_BY_A_REVISION)


def _hashes(events: Iterable[Event]) -> "array[int]":
    return array("q", (key_of(f"{event.user_id}\0{event.event_id}") for event in events))


def _is_in(hashes: "array[int]", ordered: Any) -> Any:
    return ordered.searchsorted(hashes, "right") > ordered.searchsorted(hashes, "left")
