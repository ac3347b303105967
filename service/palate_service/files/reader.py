"""The one reader behind `import`, `evaluate` and `export`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import msgspec
from xxhash import xxh3_128_hexdigest

from palate.inputs.decoding import RecordDecoder
from palate.inputs.mapping import Kind
from palate.recommend.users.betas import Betas
from palate.records import InvalidRecord
from palate_service.errors import UserError
from palate_service.files.columns import FROM_CONTENT, Columns
from palate_service.files.formats import open_text
from palate_service.files.options import ReadOptions
from palate_service.files.ordering import SortedLog
from palate_service.files.parser import Parser
from palate_service.files.rows import BadRow, Row, Rows, UnknownType
from palate_service.files.text_file import Progress


class RecordFile(ExitStack):
    """A file of one kind of record; `-` is standard input.

    Opening it checks the file and sets `mapping` and `fingerprint`. Iterating gives a `Row` or a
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
        on_progress: Progress = lambda done: None,
    ) -> None:
        super().__init__()
        self.name, self.kind = "standard input" if str(path) == "-" else str(path), kind
        self.id_prefix = ""
        """Starts the ids made for events, so that a file can be applied a second time."""
        self._betas, self._report = betas, on_progress
        self._log: SortedLog | None = None
        with ExitStack() as stack, self._naming_errors():
            text, columns = open_text(path, options, stack), Columns(kind, options)
            self.parser = Parser(text, columns, decoder, betas)
            self.push(stack.pop_all())
        self.mapping, self._kept = columns.described(), list[Row | BadRow]()
        self._keeps_rows = kind == "labels" and text.size < 32 << 20  # they are read twice
        # Checkpoints are stored under the fingerprint, so later flags count only where given.
        flags = msgspec.structs.asdict(options)
        flags = {name: x for name, x in flags.items() if x or name not in ("sheet", "label")}
        identity = msgspec.json.encode([text.digest, kind, flags], order="sorted")
        self.fingerprint = xxh3_128_hexdigest(identity)
        # By these a log is known again when it is read in another way, even if it has grown.
        self.start = text.start_digest
        self.reading = xxh3_128_hexdigest(msgspec.json.encode([flags, self.mapping.fields]))

    def __iter__(self) -> Rows:
        with self._naming_errors():
            read = self._in_time_order if self.kind == "events" else self._in_line_order
            if self._keeps_rows:
                self._kept = self._kept or list(read())
            yield from self._kept or read()
        self._report(1.0)

    def _in_time_order(self) -> Rows:
        if self._log is None:
            rows = self.parser.rows(lambda done: self._report(done / 2))
            self._log = SortedLog(rows, self.enter_context(TemporaryFile()))  # noqa: SIM115
        unknown: Counter[str] = Counter()
        for done, row in enumerate(self._log.rows(self.id_prefix)):
            if not done % 4096:
                self._report(0.5 + done / self._log.count / 2)
            try:  # Weighed after the sort, so that a change of betas moves no row's position.
                if isinstance(row, Row):
                    self._betas.beta(event := row.record)
                yield row
            except InvalidRecord as error:
                unknown[event.type[:60]] += (is_unknown := error.kind == "unknown_type")
                yield (UnknownType if is_unknown else BadRow)(row.line, str(error))
        for name, count in (+unknown).most_common(20):
            self.mapping.note(
                f"rows of the unknown type {name!r}: {count:,}. Pass --types {name}=read or "
                f"--types {name}=ignore, or add it to the workers' event_types setting"
            )

    def _in_line_order(self) -> Rows:
        ids, count, size, is_item = set(), 0, 0, self.kind == "items"
        for row in self.parser.rows(self._report):
            own = len(row.record.embedding or ()) if is_item and isinstance(row, Row) else 0
            if own and own != (size := size or own):
                row = BadRow(row.line, f"`embedding` has {own} numbers, and the first had {size}")
            if isinstance(row, Row) and self.kind != "messages":
                ids.add(hash(row.record.item_id if is_item else row.record.key))
                count += 1
            yield row
        if repeats := count - len(ids):
            same = "content" if FROM_CONTENT in self.mapping.fields.values() else "id"
            self.mapping.note(f"rows that replace an earlier one with the same {same}: {repeats:,}")

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise UserError(f"{self.name}: {error}") from None
        except OSError as error:
            hint = "" if error.filename else "; if the disk is full, set TMPDIR to another"
            raise UserError(f"{self.name}: it cannot be read: {error.strerror}{hint}") from None
