"""The one reader behind `import`, `evaluate` and `export`."""

from array import array
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from xxhash import xxh3_128_hexdigest

from palate.decoding import RecordDecoder
from palate.recommend.betas import BUILT_IN_TYPES, Betas
from palate.records import Event, InvalidRecord
from palate_service.errors import UserError
from palate_service.files.options import Kind, ReadOptions
from palate_service.files.ordering import EventIds, TimeSorter
from palate_service.files.parser import Parser
from palate_service.files.rows import FROM_CONTENT, BadRow, ColumnMapping, Row, add_note, printable
from palate_service.files.text_file import Progress, open_text

_REPORT_EVERY = 4096


class RecordFile:
    """A CSV, TSV or JSON Lines file of one kind of record; `-` is standard input.

    Entering it checks the file and sets `mapping` and `fingerprint`. Iterating gives a `Row` or a
    `BadRow` for each row, always in the same order: that of the lines or, for events, of time.
    Either raises `UserError` for a problem with the file as a whole.
    """

    mapping: ColumnMapping
    fingerprint: str

    def __init__(
        self,
        path: str | Path,
        kind: Kind,
        options: ReadOptions,
        decoder: RecordDecoder,
        betas: Betas,
        on_progress: Progress | None = None,
    ) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self.kind = kind
        self.id_prefix = ""
        """Starts the ids made for events, so that a file can be applied a second time."""
        self._path = path
        self._options = options
        self._decoder = decoder
        self._betas = betas
        self._report = on_progress or (lambda done: None)
        self._sorter, self._is_sorted = TimeSorter(), False

    def __enter__(self) -> Self:
        with ExitStack() as stack, self._naming_errors():
            text = stack.enter_context(open_text(self._path, self._options))
            self._parser = Parser(text, self.kind, self._options, self._decoder, self._betas)
            self._stack = stack.pop_all()
        self.mapping = self._parser.mapping
        identity = msgspec.json.encode([text.digest, self.kind, self._options], order="sorted")
        self.fingerprint = xxh3_128_hexdigest(identity)
        return self

    def __exit__(self, *_: object) -> None:
        self._sorter.close()
        self._stack.close()

    def __iter__(self) -> Iterator[Row | BadRow]:
        with self._naming_errors():
            if self.kind == "events":
                yield from self._in_time_order()
            elif self.kind == "messages":
                yield from self._parser.rows(self._report)
            else:
                yield from self._counting_repeats()
        self._report(1.0)

    @property
    def ignored(self) -> int:
        """How many rows so far had a type that `--types` says to ignore."""
        return self._parser.ignored

    def _in_time_order(self) -> Iterator[Row | BadRow]:
        if not self._is_sorted:
            yield from self._sort()
        sorter, ids = self._sorter, EventIds()
        for done, (_, line, event) in enumerate(sorter.sorted()):
            if not done % _REPORT_EVERY:
                self._report(0.5 + done / sorter.count / 2)
            if event.event_id is None:
                event = copy(event)
                event.event_id = self.id_prefix + ids.next(event)
            # Weighed after the sort, so that a change of betas moves no row's position.
            try:
                self._betas.beta(event)
            except InvalidRecord as error:
                yield BadRow(line, f"{error}{self._hint(event)}")
            else:
                yield Row(line, event)

    def _sort(self) -> Iterator[BadRow]:
        """A second iteration reuses the events, unless it must find bad rows again."""
        self._sorter.close()
        self._sorter, is_clean = TimeSorter(), True
        for row in self._parser.rows(lambda done: self._report(done / 2)):
            if isinstance(row, BadRow):
                is_clean = False
                yield row
            else:
                self._sorter.add(row.line, row.record)
        self._is_sorted = is_clean

    def _hint(self, event: Event) -> str:
        if event.type in BUILT_IN_TYPES or event.type in self._betas.event_types:
            return ""
        return f"; rename it with --types {printable(event.type[:60])}=read, or =ignore"

    def _counting_repeats(self) -> Iterator[Row | BadRow]:
        keys = array("q")
        for row in self._parser.rows(self._report):
            if isinstance(row, Row):
                keys.append(hash(row.record.item_id if self.kind == "items" else row.record.key))
            yield row
        repeats = int(np.count_nonzero(np.diff(np.sort(keys)) == 0))
        same = "content" if FROM_CONTENT in self.mapping.fields.values() else "id"
        note = f"rows that replace an earlier one with the same {same}: {repeats:,}"
        if repeats:
            add_note(self.mapping.notes, note)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise UserError(printable(f"{self.name}: {error}")) from None
