"""From a file's rows to records that the worker would accept, in the order of its lines."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import Any

from palate.decoding import RecordDecoder
from palate.mapping import CONTRACT, IGNORE, content_id, encode_json, getter, nest_fields, our_type
from palate.recommend.betas import BUILT_IN_TYPES, READ_TYPES, SHOP_BETAS, Betas
from palate.records import Event, InputRecord, InvalidRecord
from palate_service.errors import UserError
from palate_service.files.cells import Cells
from palate_service.files.columns import Columns
from palate_service.files.json_lines import JsonLines, is_json, parsed
from palate_service.files.names import (
    OTHER_TYPE_NAMES,
    REQUIRED,
    WITHOUT_ITEM,
    decided_field,
    normalized,
)
from palate_service.files.options import Kind, ReadOptions
from palate_service.files.rows import FROM_CONTENT, BadRow, ColumnMapping, Row
from palate_service.files.table import Table
from palate_service.files.text_file import Progress, TextFile


class Parser:
    def __init__(
        self, text: TextFile, kind: Kind, options: ReadOptions, decoder: RecordDecoder, betas: Betas
    ) -> None:
        self.ignored, self.mapping = 0, ColumnMapping()
        self._kind, self._options = kind, options
        self._decode: Callable[[bytes], InputRecord] = getattr(decoder, kind.removesuffix("s"))
        self._columns = columns = Columns(kind, options, self.mapping)
        self._file = file = (JsonLines if is_json(text, columns) else Table)(text, columns)
        self.mapping.format = text.converted_from or file.format
        self._mapped = {field for field, indexes in columns.of.items() if indexes}
        self._is_nested = any("." in field for field in self._mapped)
        self._types = {*BUILT_IN_TYPES, *READ_TYPES, *SHOP_BETAS, *WITHOUT_ITEM, *betas.event_types}
        self._default_type = options.type or (None if "type" in self._mapped else "rate")
        self._rename_type = self._type_renamer(betas)
        self._describe()

        sources = {f: [file.getters[n] for n in columns.of[f]] for f in columns.of if columns.of[f]}
        if isinstance(file, JsonLines):  # A field may first appear far down the file.
            seen = {*columns.of, *columns.names}
            sources |= {field: [getter(field)] for field in CONTRACT[kind] if field not in seen}
        cells = Cells(columns, isinstance(file, JsonLines), bool(text.converted_from))
        sample = [row for _, row in file.sample]
        self._fields = [(f, *cells.reader(f, getters, sample)) for f, getters in sources.items()]
        # Let clear values settle how to read unclear ones, and then refuse what stays unclear.
        for row, (_, take, convert) in product(sample, self._fields):
            with suppress(InvalidRecord, UserError, RecursionError):
                _ = take(row) is None or convert(take(row))
        list(self._each(file.sample, self._build))

    def rows(self, on_progress: Progress) -> Iterator[Row | BadRow]:
        self.ignored, file, options, shop = 0, self._file, self._options, self._columns.shop
        rows, step = file.rows(on_progress), self._converted if shop else self._build
        changes = options.types or options.model or options.strip_html or options.date_format
        if not isinstance(file, JsonLines):
            read = self._each(rows, step)
        elif file.has_own_names and not (changes or options.label or shop):
            read = self._each(rows, self._as_written)
        else:
            read = self._each(rows, lambda line: step(parsed(line)))
        return self._each(shop.items(read), self._record) if shop else read

    def _as_written(self, line: bytes) -> InputRecord | None:
        """The fast path, for JSON that already has the contract's names."""
        try:
            record = self._decode(line)
        except InvalidRecord:
            return self._build(parsed(line))
        is_known = not isinstance(record, Event) or record.type in self._types
        return record if is_known else self._build(parsed(line))

    def _each(self, rows: Iterable[Any], step: Callable[[Any], Any]) -> Iterator[Row | BadRow]:
        """Apply a step to each line's values. It returns None for a row to ignore."""
        for row in rows:
            if isinstance(row, BadRow):
                yield row
                continue
            line, values = row
            try:
                if (record := step(values)) is None:
                    self.ignored += 1
                else:
                    yield Row(line, record)
            except InvalidRecord as error:
                yield BadRow(line, str(error))
            except RecursionError:
                yield BadRow(line, "a value is nested too deeply")
            except UserError as error:
                raise UserError(f"line {line}: {error}") from None

    def _build(self, row: Any) -> InputRecord | None:
        return None if (record := self._converted(row)) is None else self._record(record)

    def _converted(self, row: Any) -> dict[str, Any] | None:
        record, problem = {}, None
        for field, take, convert in self._fields:
            try:
                if (value := take(row)) is not None and (value := convert(value)) is not None:
                    record[field] = value
            except InvalidRecord as error:
                problem = problem or f"`{decided_field(field)}` {error}"
        if self._kind == "events":
            record["type"] = self._rename_type(record.get("type"))
            if record["type"] == IGNORE:
                return None
        if problem:
            raise InvalidRecord(problem)
        return record

    def _record(self, record: dict[str, Any]) -> InputRecord:
        if self._is_nested:
            nest_fields(record)
        if self._kind == "items":
            for field in ("title", "text", "tags", "links"):
                if not record.get(field):
                    record.pop(field, None)
            # Among items that have ids, one without could never match an event.
            if "item_id" not in record and "item_id" not in self._mapped:
                named = "title" in record or "text" in record
                record["item_id"] = content_id(record if named else {"fields": record})
        elif self._kind != "events":
            self._complete_message(record)
        try:
            return self._decode(encode_json(record))
        except InvalidRecord:
            for field in REQUIRED[self._kind]:
                if record.get(field) is None and not (field == "label" and "labels" in record):
                    raise InvalidRecord(f"the row has no `{field}`") from None
            raise

    def _complete_message(self, message: dict[str, Any]) -> None:
        if message.get("fields"):
            message.setdefault("text", "")
        if model := self._options.model or message.pop("model", None):
            message["model"] = model
        if not message.get("message_id"):
            message["message_id"] = content_id(message)
        if message.get("labels") == [] and (self._options.label or "label" in message):
            del message["labels"]
        if self._options.label and "labels" not in message:
            message.setdefault("label", self._options.label)

    def _type_renamer(self, betas: Betas) -> Callable[[str | None], str | None]:
        """A function that applies --type and --types to an event's type, however it is spelled."""
        types = self._options.types
        for name in {self._options.type, *types.values()} - {None, IGNORE}:
            try:
                betas.check_type(str(name))
            except InvalidRecord as error:
                raise UserError(
                    f"--type, --types: {error}, or add --event-types {name}=1"
                ) from None
        spellings = {normalized(name): name for name in (*sorted(self._types), IGNORE, *types)}
        spellings = OTHER_TYPE_NAMES | spellings

        @lru_cache(maxsize=64)
        def rename(name: str | None) -> str | None:
            if name and name not in types and name not in self._types:
                name = spellings.get(normalized(name) or name, name)
            return our_type(name, types, self._default_type)

        return rename

    def _describe(self) -> None:
        columns, mapping, kind = self._columns, self.mapping, self._kind
        names = [name or f"column {number}" for number, name in enumerate(columns.names, 1)]
        origins = {"event_id" if kind == "events" else CONTRACT[kind][0]: FROM_CONTENT}
        fixed = {"type": self._default_type, "label": self._options.label}
        origins |= {field: f"(always {value})" for field, value in fixed.items() if value}
        found: dict[str, dict[str, None]] = {}
        for field, indexes in columns.of.items():
            found.setdefault(decided_field(field), {}).update((names[n], None) for n in indexes)
        origins |= {f: (" * " if f == "value" else " + ").join(x) for f, x in found.items() if x}
        origins |= {"model": f"(always {self._options.model})"} if self._options.model else {}
        for field in CONTRACT[kind]:
            mapping.fields |= {
                f: origin for f, origin in origins.items() if f.split(".")[0] == field
            }
        left = set(range(len(names))) - columns.used()
        mapping.unused = [
            names[n] for n in sorted(left) if columns.names[n] or not any(columns.names)
        ]
        if columns.shop:
            mapping.format += f", as {columns.shop.name} exports it"
        if kind == "events" and "timestamp" not in self._mapped:
            mapping.note("no column gives a time, so events keep the file's order")
