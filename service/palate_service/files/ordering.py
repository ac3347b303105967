"""Events in time order and with ids, in bounded memory."""

import heapq
from collections.abc import Iterable, Iterator
from typing import IO

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from palate.mapping import encode_json
from palate.records import Event

# Lines differ, so these sort by time and then by line, and events are never compared.
Timed = tuple[float, int, Event]

RUN_EVENTS = 200_000
_BLOCK_EVENTS = 500
_COUNTERS = 1 << 18
_BLOCK = msgspec.msgpack.Decoder(list[Timed])


class TimeSorter:
    """A merge sort that keeps its full runs in a file, as blocks with an offset and a size."""

    def __init__(self, file: IO[bytes]) -> None:
        self.count = 0
        self._file, self._time = file, float("-inf")
        self._run: list[Timed] = []
        self._spilled: list[list[tuple[int, int]]] = []

    def add(self, line: int, event: Event) -> None:
        """An event with no time stays behind the one added before it."""
        if event.timestamp is not None:
            self._time = event.timestamp
        self._run.append((self._time, line, event))
        self.count += 1
        if len(self._run) == RUN_EVENTS:
            run, self._run = sorted(self._run), []
            starts = range(0, len(run), _BLOCK_EVENTS)
            blocks = (msgspec.msgpack.encode(run[n : n + _BLOCK_EVENTS]) for n in starts)
            self._spilled.append([(self._file.tell(), self._file.write(x)) for x in blocks])

    def sorted(self) -> Iterator[Timed]:
        """Call it as often as needed, once every event is added."""
        self._run.sort()
        return heapq.merge(*map(self._read, self._spilled), self._run)

    def _read(self, blocks: list[tuple[int, int]]) -> Iterator[Timed]:
        for offset, size in blocks:
            self._file.seek(offset)
            yield from _BLOCK.decode(self._file.read(size))


def with_ids(events: Iterable[Timed], prefix: str) -> Iterator[tuple[int, Event]]:
    """Make missing ids from content, numbered so that a row which truly repeats is applied again.

    Equal events have equal times, so in time order the counts can be dropped whenever the time
    moves on. Different events may share a counter, which only makes their numbers skip.
    """
    timed: dict[int, int] = {}
    untimed: dict[int, int] = {}
    latest = None
    for _, line, event in events:
        if event.event_id is None:
            content = event
            counts = untimed if event.timestamp is None else timed
            if counts is timed and event.timestamp != latest:
                latest = event.timestamp
                timed.clear()
            if counts is timed and (event.value is not None or event.basket_id or event.list_id):
                # Its time tells it apart, so a log is known again when it gains such a column.
                content = replace(event, value=None, basket_id=None, list_id=None)
            digest = xxh3_64_intdigest(encode_json(content))
            counts[digest % _COUNTERS] = occurrence = counts.get(digest % _COUNTERS, 0) + 1
            event = event.__copy__()  # type: ignore[attr-defined]
            event.event_id = f"{prefix}{digest:016x}-{occurrence}"
        yield line, event
