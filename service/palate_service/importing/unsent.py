"""Which of a file's rows an import still has to send."""

import zlib
from collections.abc import Callable
from itertools import islice

from palate.records import InputRecord
from palate_service.files.reader import RecordFile
from palate_service.files.rows import BadRow
from palate_service.store.imports import Checkpoint

ROUND_ROWS = 2000  # small, so that no partition's events run far ahead of another's


class UnsentRows:
    """Every bad row is named, but it is left out only if no earlier run has dealt with it."""

    def __init__(
        self, file: RecordFile, checkpoint: Checkpoint, on_bad: Callable[[BadRow], None]
    ) -> None:
        self.done = self.good = 0
        self.left_out = Lines(checkpoint.left_out)
        self._rows, self._on_bad = iter(file), on_bad
        self._done_earlier, self._retrying = checkpoint.rows, Lines(checkpoint.retrying)

    def next_round(self) -> list[InputRecord] | None:
        """The records to send among the next rows, or None at the end of the file."""
        rows, records = list(islice(self._rows, ROUND_ROWS)), []
        everything = not self._retrying
        for position, row in enumerate(rows, self.done):
            is_owed = position >= self._done_earlier and (everything or row.line in self._retrying)
            if isinstance(row, BadRow):
                self._on_bad(row)
                if is_owed:
                    self.left_out.add(row.line)
            else:
                self.good += 1
                if is_owed:
                    records.append(row.record)
        self.done += len(rows)
        return records if rows else None


class Lines:
    """Line numbers at a bit each, small enough to keep for good even if every row is bad."""

    def __init__(self, packed: bytes) -> None:
        self._bits = bytearray(packed and zlib.decompress(packed))

    def __bool__(self) -> bool:
        return bool(self._bits)

    def __contains__(self, line: int) -> bool:
        byte, bit = divmod(line, 8)
        return byte < len(self._bits) and bool(self._bits[byte] >> bit & 1)

    def add(self, line: int) -> None:
        byte, bit = divmod(line, 8)
        self._bits += bytes(max(0, byte + 1 - len(self._bits)))
        self._bits[byte] |= 1 << bit

    def packed(self) -> bytes:
        """Empty if there are no lines."""
        return zlib.compress(self._bits, 1) if self else b""
