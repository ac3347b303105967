"""The one reader behind `import`, `evaluate` and `export`."""

import re
from array import array
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import msgspec
import numpy as np
from xxhash import xxh3_128_hexdigest

from palate.decoding import RecordDecoder
from palate.recommend.betas import Betas
from palate.records import InvalidRecord, Label
from palate_service.errors import UserError
from palate_service.files.formats import open_text
from palate_service.files.options import Kind, ReadOptions
from palate_service.files.ordering import TimeSorter, with_ids
from palate_service.files.parser import Parser
from palate_service.files.rows import FROM_CONTENT, BadRow, Row, printable
from palate_service.files.text_file import Progress

_SEVERAL_LABELS = re.compile(r"\||^\[['\"]")


class RecordFile(ExitStack):
    """A file of one kind of record; `-` is standard input.

    Entering it checks the file and sets `mapping` and `fingerprint`. Iterating gives a `Row` or a
    `BadRow` for each row, always in the same order: that of the lines or, for events, of time.
    Either raises `UserError` for a problem with the file as a whole.
    """

    def __init__(
        self,
        path: str | Path,
        kind: Kind,
        options: ReadOptions,
        decoder: RecordDecoder,
        betas: Betas,
        on_progress: Progress | None = None,
    ) -> None:
        super().__init__()
        self.name, self.kind = "standard input" if str(path) == "-" else str(path), kind
        self.id_prefix = ""
        """Starts the ids made for events, so that a file can be applied a second time."""
        self._path, self._options, self._decoder, self._betas = path, options, decoder, betas
        self._report = on_progress or (lambda done: None)
        self._sorter: TimeSorter | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack, self._naming_errors():
            text = stack.enter_context(open_text(self._path, self._options))
            self._parser = Parser(text, self.kind, self._options, self._decoder, self._betas)
            self.push(stack.pop_all())
        self.mapping, self._rows = self._parser.mapping, list[Row | BadRow]()
        self._keeps_rows = self.kind == "labels" and text.size < 32 << 20  # they are read twice
        # Checkpoints are stored under the fingerprint, so later flags count only where given.
        flags = msgspec.structs.asdict(self._options)
        flags = {name: x for name, x in flags.items() if x or name not in ("sheet", "label")}
        identity = msgspec.json.encode([text.digest, self.kind, flags], order="sorted")
        self.fingerprint = xxh3_128_hexdigest(identity)
        return self

    def __iter__(self) -> Iterator[Row | BadRow]:
        with self._naming_errors():
            if self.kind == "events":
                yield from self._in_time_order()
            elif self.kind == "messages":
                yield from self._parser.rows(self._report)
            elif self._keeps_rows:
                self._rows = self._rows or list(self._compared_with_earlier_rows())
                yield from self._rows
            else:
                yield from self._compared_with_earlier_rows()
        self._report(1.0)

    @property
    def ignored(self) -> int:
        """How many rows so far had a type that `--types` says to ignore."""
        return self._parser.ignored

    def _in_time_order(self) -> Iterator[Row | BadRow]:
        # A second iteration reuses the sorted events, unless it must find bad rows again.
        if (sorter := self._sorter) is None:
            sorter, is_clean = TimeSorter(self.enter_context(TemporaryFile())), True  # noqa: SIM115
            for row in self._parser.rows(lambda done: self._report(done / 2)):
                if isinstance(row, Row):
                    sorter.add(row.line, row.record)
                else:
                    is_clean = False
                    yield row
            self._sorter = sorter if is_clean else None
        for done, (line, event) in enumerate(with_ids(sorter.sorted(), self.id_prefix)):
            if not done % 4096:
                self._report(0.5 + done / sorter.count / 2)
            # Weighed after the sort, so that a change of betas moves no row's position.
            try:
                self._betas.beta(event)
                yield Row(line, event)
            except InvalidRecord as error:
                hint = f"; rename it with --types {printable(event.type[:60])}=read, or =ignore"
                yield BadRow(line, f"{error}{hint if error.kind == 'unknown_type' else ''}")

    def _compared_with_earlier_rows(self) -> Iterator[Row | BadRow]:
        keys, size, labels = array("q"), 0, set()
        for row in self._parser.rows(self._report):
            if isinstance(row, BadRow):
                yield row
                continue
            record, problem = row.record, None
            if isinstance(record, Label):
                labels.add(record.label)
                if _SEVERAL_LABELS.search(record.label) and not self._options.exact_ids:
                    problem = (
                        f"{record.label!r:.60} is several labels: pass --map labels=COLUMN, or "
                        "--exact-ids if it is one label's name"
                    )
            elif record.embedding and (own := len(record.embedding)) != (size := size or own):
                problem = f"`embedding` has {own} numbers, and the first had {size}"
            if not problem:
                keys.append(hash(record.key if labels else record.item_id))
            yield BadRow(row.line, problem) if problem else row
        for _, alike in groupby(sorted(labels, key=str.casefold), str.casefold):
            if len(names := sorted(map(repr, alike))) > 1:
                self.mapping.note(f"{' and '.join(names)} are separate labels")
        if repeats := int(np.count_nonzero(np.diff(np.sort(keys)) == 0)):
            same = "content" if FROM_CONTENT in self.mapping.fields.values() else "id"
            self.mapping.note(f"rows that replace an earlier one with the same {same}: {repeats:,}")

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise UserError(printable(f"{self.name}: {error}")) from None
        except OSError as error:
            hint = "" if error.filename else "; if the disk is full, set TMPDIR to another"
            raise UserError(f"{self.name}: it cannot be read: {error.strerror}{hint}") from None
