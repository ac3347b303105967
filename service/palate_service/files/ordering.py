"""Events in time order and with ids, in bounded memory."""

import heapq
from collections.abc import Iterator
from typing import IO

from msgspec import msgpack
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from palate.inputs.mapping import encode_json
from palate.records import Event
from palate_service.files.rows import BadRow, Row, Rows, batched

# A time, a line, and its event or why it has none. Lines differ, so events are never compared.
Timed = tuple[float, int, Event | str]

RUN_EVENTS = 500_000
_BLOCK_EVENTS = 500
_COUNTERS = 1 << 18
_BAD_ROWS_TIME, _EARLIEST_TIME = -2e12, -1e12


class SortedLog:
    """A merge sort that keeps its full runs in a file, as blocks with an offset and a size."""

    def __init__(self, rows: Rows, file: IO[bytes]) -> None:
        self._file, self._runs = file, list[list[tuple[int, int]]]()
        self._last_run: list[Timed] = []
        time = _EARLIEST_TIME
        for row in rows:
            if isinstance(row, BadRow):
                self._last_run.append((_BAD_ROWS_TIME, row.line, row.reason))
            else:  # An event with no time stays behind the one above it.
                time = time if row.record.timestamp is None else row.record.timestamp
                self._last_run.append((time, row.line, row.record))
            if len(self._last_run) == RUN_EVENTS:
                blocks = map(msgpack.encode, batched(sorted(self._last_run), _BLOCK_EVENTS))
                self._runs.append([(file.tell(), file.write(block)) for block in blocks])
                self._last_run = []
        self._last_run.sort()
        self.count = len(self._runs) * RUN_EVENTS + len(self._last_run)

    def rows(self, id_prefix: str) -> Rows:
        """Missing ids are made from content, and numbered so that a true repeat is applied again.

        Equal events have equal times, so the counts can be dropped whenever the time moves on.
        Different events may share a counter, which only makes their numbers skip.
        """
        latest, timed, untimed = None, dict[int, int](), dict[int, int]()
        for time, line, event in heapq.merge(*map(self._read, self._runs), self._last_run):
            if isinstance(event, str):
                yield BadRow(line, event)
                continue
            if event.event_id is None:
                content, counts = event, untimed if event.timestamp is None else timed
                if counts is timed and time != latest:
                    latest = time
                    timed.clear()
                if counts is timed and (
                    event.value is not None or event.basket_id or event.list_id
                ):
                    # Its time tells it apart, so a log is known again when it gains such a column.
                    content = replace(event, value=None, basket_id=None, list_id=None)
                digest = xxh3_64_intdigest(encode_json(content))
                counts[digest % _COUNTERS] = occurrence = counts.get(digest % _COUNTERS, 0) + 1
                # `replace` would normalise it again, which takes five times as long.
                event = event.__copy__()  # type: ignore[attr-defined]
                event.event_id = f"{id_prefix}{digest.to_bytes(8).hex()}-{occurrence}"
            yield Row(line, event)

    def _read(self, blocks: list[tuple[int, int]]) -> Iterator[Timed]:
        for offset, size in blocks:
            self._file.seek(offset)
            yield from msgpack.decode(self._file.read(size), type=list[Timed])
