"""A file's records in the order of its lines."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from palate.decoding import RecordDecoder
from palate.mapping import FIELD_PREFIX
from palate.recommend.weighing import BUILT_IN_TYPES, Weighing
from palate.records import Event, InputRecord, InvalidRecord, Label
from palate_service.errors import UserError
from palate_service.files.building import RecordBuilder, field_steps
from palate_service.files.cells import Cells
from palate_service.files.json_lines import JsonLines, is_json
from palate_service.files.names import CONTRACT, plain
from palate_service.files.options import Kind, ReadOptions
from palate_service.files.rows import FROM_CONTENT, BadRow, ColumnMapping, Row
from palate_service.files.table import Table
from palate_service.files.text_file import Progress, TextFile

_OWN_ID = {"items": "item_id", "events": "event_id"}


class Parser:
    def __init__(
        self,
        text: TextFile,
        kind: Kind,
        options: ReadOptions,
        decoder: RecordDecoder,
        weighing: Weighing,
    ) -> None:
        self.ignored = 0
        self._options = options
        self._notes: list[str] = []
        self._known_types = {*BUILT_IN_TYPES, *weighing.event_types}
        json = is_json(text, options)
        self._file = file = (JsonLines if json else Table)(text, kind, options, self._notes)
        unseen = file.unseen if isinstance(file, JsonLines) else []
        self._mapped = {field for field, indexes in file.field_columns.items() if indexes} - set(
            unseen
        )
        cells = Cells(options, self._notes, verbatim=json)
        self._steps = field_steps(
            kind, file.field_columns, cells, [values for _, values in file.sample]
        )
        self._builder = RecordBuilder(kind, self._steps, self._mapped, options, decoder, weighing)
        self._try_sample()
        self.mapping = self._mapping(kind)

    def rows(self, on_progress: Progress) -> Iterator[Row[Any] | BadRow]:
        self.ignored = 0
        file = self._file
        rows = file.rows(on_progress)
        build: Any = self._builder.build
        if isinstance(file, JsonLines):
            build = self._contract_line if self._passes_through(file) else self._mapped_line
        for row in rows:
            if isinstance(row, BadRow):
                yield row
                continue
            line, values = row
            try:
                record = build(values)
            except InvalidRecord as error:
                yield BadRow(line, str(error))
            except RecursionError:
                yield BadRow(line, "a value is nested too deeply")
            except UserError as error:
                raise UserError(f"line {line}: {error}") from None
            else:
                if record is None:
                    self.ignored += 1
                else:
                    yield Row(line, record)

    def _passes_through(self, file: JsonLines) -> bool:
        options = self._options
        changes = options.types or options.model or options.strip_html or options.date_format
        return not (file.renames or changes)

    def _contract_line(self, line: bytes) -> InputRecord | None:
        try:
            record = self._builder.decode(line)
        except InvalidRecord:
            return self._mapped_line(line)
        if isinstance(record, Event) and record.type not in self._known_types:
            return self._mapped_line(line)
        return record

    def _mapped_line(self, line: bytes) -> InputRecord | None:
        assert isinstance(self._file, JsonLines)
        return self._builder.build(self._file.values(line))

    def _try_sample(self) -> None:
        """Let clear values settle how to read unclear ones, and refuse now what stays unclear."""
        for _, values in self._file.sample:
            for _, take, convert in self._steps:
                with suppress(InvalidRecord, UserError, RecursionError):
                    if (value := take(values)) is not None:
                        convert(value)
        spellings: dict[str, set[str]] = {}
        for line, values in self._file.sample:
            try:
                record = self._builder.build(values)
            except (InvalidRecord, RecursionError):
                continue
            except UserError as error:
                raise UserError(f"line {line}: {error}") from None
            if isinstance(record, Label) and not record.label.lstrip("+-").isdigit():
                spellings.setdefault(plain(record.label) or record.label, set()).add(record.label)
        for labels in spellings.values():
            if len(labels) > 1:
                self._notes.append(f"{' and '.join(map(repr, sorted(labels)))} are separate labels")

    def _mapping(self, kind: Kind) -> ColumnMapping:
        file = self._file
        names = [name or f"column {number}" for number, name in enumerate(file.names, 1)]
        origins = {_OWN_ID.get(kind, "message_id"): FROM_CONTENT}
        if kind == "events":
            origins["type"] = f"(always {self._builder.default_type})"
            if "timestamp" not in self._mapped:
                self._notes.append("no column gives a time, so events keep the file's order")
        for field, indexes in file.field_columns.items():
            if field in self._mapped:
                origins[field] = " + ".join(names[index] for index in indexes)
        if self._options.model and "model" in CONTRACT[kind]:
            origins["model"] = f"(always {self._options.model})"
        order = [*CONTRACT[kind], *(field for field in origins if field.startswith(FIELD_PREFIX))]
        used = {index for indexes in file.field_columns.values() for index in indexes}
        unused = [
            name
            for index, name in enumerate(names)
            if index not in used and (file.names[index] or not any(file.names))
        ]
        return ColumnMapping(
            format=file.format,
            fields={field: origins[field] for field in order if field in origins},
            unused=unused,
            notes=self._notes,
        )
