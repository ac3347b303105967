"""Events in time order and with ids, in bounded memory."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import starmap
from tempfile import TemporaryFile, gettempdir
from typing import IO

import msgspec
from xxhash import xxh3_64_intdigest

from palate.records import Event
from palate_service.errors import UserError

# Lines differ, so these sort by time and then by line, and events are never compared.
Timed = tuple[float, int, Event]
Blocks = list[tuple[int, int]]  # the offset and the size of each

RUN_EVENTS = 200_000
_BLOCK_EVENTS = 500
_COUNTERS = 1 << 18
_BLOCK = msgspec.msgpack.Decoder(list[Timed])
_ENCODE = msgspec.json.Encoder().encode


class TimeSorter(ExitStack):
    """A merge sort that keeps full runs in a temporary file, removed on exit."""

    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self._time = float("-inf")
        self._run: list[Timed] = []
        self._spilled: list[tuple[IO[bytes], Blocks]] = []
        self._file: IO[bytes] | None = None

    def add(self, line: int, event: Event) -> None:
        """An event with no time stays behind the one added before it."""
        if event.timestamp is not None:
            self._time = event.timestamp
        self._run.append((self._time, line, event))
        self.count += 1
        if len(self._run) == RUN_EVENTS:
            self._spill()

    def sorted(self) -> Iterator[Timed]:
        """Call it as often as needed, once every event is added."""
        self._run.sort()
        return heapq.merge(*starmap(_read_run, self._spilled), self._run)

    def _spill(self) -> None:
        self._run.sort()
        blocks = []
        try:
            file = self._file = self._file or self.enter_context(TemporaryFile())  # noqa: SIM115
            for start in range(0, len(self._run), _BLOCK_EVENTS):
                block = msgspec.msgpack.encode(self._run[start : start + _BLOCK_EVENTS])
                blocks.append((file.tell(), file.write(block)))
            file.flush()
        except OSError as error:
            raise UserError(
                f"it cannot be sorted in {gettempdir()}: {error.strerror}; set TMPDIR to a folder "
                "with more room"
            ) from None
        self._spilled.append((file, blocks))
        self._run = []


def _read_run(file: IO[bytes], blocks: Blocks) -> Iterator[Timed]:
    for offset, size in blocks:
        file.seek(offset)
        yield from _BLOCK.decode(file.read(size))


class EventIds:
    """Ids from content, numbered so that a row which truly repeats is applied again.

    Equal events have equal times, so in time order the counts can be dropped whenever the time
    moves on. Different events may share a counter, which only makes their numbers skip.
    """

    def __init__(self) -> None:
        self._time: float | None = None
        self._timed: dict[int, int] = {}
        self._untimed: dict[int, int] = {}

    def next(self, event: Event) -> str:
        counts = self._untimed if event.timestamp is None else self._timed
        if counts is self._timed and event.timestamp != self._time:
            self._time = event.timestamp
            counts.clear()
        digest = xxh3_64_intdigest(_ENCODE(event))
        counter = digest % _COUNTERS
        counts[counter] = occurrence = counts.get(counter, 0) + 1
        return f"{digest:016x}-{occurrence}"
