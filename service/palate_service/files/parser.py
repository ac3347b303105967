"""From a file's rows to records that the worker would accept, in the order of its lines."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import Any

from palate.decoding import RecordDecoder
from palate.mapping import FIELD_PREFIX, IGNORE, content_id, encode_json, nest_fields, our_type
from palate.recommend.betas import BUILT_IN_TYPES, Betas
from palate.records import Event, InputRecord, InvalidRecord, Label
from palate_service.errors import UserError
from palate_service.files.cells import Cells
from palate_service.files.json_lines import JsonLines, is_json
from palate_service.files.names import CONTRACT, normalized
from palate_service.files.options import Kind, ReadOptions
from palate_service.files.rows import FROM_CONTENT, BadRow, ColumnMapping, Row
from palate_service.files.table import Table
from palate_service.files.text_file import Progress, TextFile

_REQUIRED = {
    "items": ("item_id",),
    "events": ("user_id", "type"),
    "labels": ("label", "text"),
    "messages": ("text",),
}
_OWN_ID = {"items": "item_id", "events": "event_id"}


class Parser:
    def __init__(
        self,
        text: TextFile,
        kind: Kind,
        options: ReadOptions,
        decoder: RecordDecoder,
        betas: Betas,
    ) -> None:
        self.ignored = 0
        self._kind, self._options = kind, options
        self._notes: list[str] = []
        json = is_json(text, options)
        self._file = file = (JsonLines if json else Table)(text, kind, options, self._notes)
        cells = Cells(options, self._notes, verbatim=json)
        self._fields = []  # each one's name, how to take it from a row and how to convert it
        for field, indexes in file.field_columns.items():
            if samples := [[values[index] for _, values in file.sample] for index in indexes]:
                convert = cells.converter(kind, field, samples)
                self._fields.append((field, itemgetter(*indexes), convert))
        self._known_types = {*BUILT_IN_TYPES, *betas.event_types}
        self._default_type = options.type or (None if "type" in file.mapped else "rate")
        self._rename_type = _type_renamer(options, self._known_types, self._default_type)
        self._decode: Callable[[bytes], InputRecord] = getattr(decoder, kind.removesuffix("s"))
        self._try_sample()
        self.mapping = self._mapping()

    def rows(self, on_progress: Progress) -> Iterator[Row | BadRow]:
        self.ignored = 0
        build: Any = self._build
        if isinstance(self._file, JsonLines):
            options = self._options
            changes = options.types or options.model or options.strip_html or options.date_format
            build = self._mapped_line if self._file.renames or changes else self._contract_line
        for row in self._file.rows(on_progress):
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

    def _build(self, values: Sequence[Any]) -> InputRecord | None:
        """The row's record, or None if its type is one to ignore."""
        record = {}
        problem = None
        for field, take, convert in self._fields:
            try:
                if (value := take(values)) is not None and (value := convert(value)) is not None:
                    record[field] = value
            except InvalidRecord as error:
                problem = problem or f"`{field}` {error}"
        if self._kind == "events":
            record["type"] = self._rename_type(record.get("type"))
            if record["type"] == IGNORE:
                return None
        elif self._kind == "items":
            self._complete_item(record)
        else:
            self._complete_message(record)
        if problem:
            raise InvalidRecord(problem)
        for field in _REQUIRED[self._kind]:
            if record.get(field) is None:
                raise InvalidRecord(f"the row has no `{field}`")
        return self._decode(encode_json(record))

    def _complete_item(self, item: dict[str, Any]) -> None:
        for field in ("title", "text", "tags", "links"):
            if not item.get(field):
                item.pop(field, None)
        # Among items that have ids, one without could never match an event.
        if "item_id" not in item and "item_id" not in self._file.mapped:
            named = "title" in item or "text" in item
            item["item_id"] = content_id(item if named else {"fields": item})

    def _complete_message(self, message: dict[str, Any]) -> None:
        nest_fields(message)
        if message.get("fields"):
            message.setdefault("text", "")
        if model := self._options.model or message.pop("model", None):
            message["model"] = model
        if not message.get("message_id"):
            message["message_id"] = content_id(message)

    def _contract_line(self, line: bytes) -> InputRecord | None:
        """The fast path, for JSON that already has the contract's names."""
        try:
            record = self._decode(line)
        except InvalidRecord:
            return self._mapped_line(line)
        if isinstance(record, Event) and record.type not in self._known_types:
            return self._mapped_line(line)
        return record

    def _mapped_line(self, line: bytes) -> InputRecord | None:
        assert isinstance(self._file, JsonLines)
        return self._build(self._file.values(line))

    def _try_sample(self) -> None:
        """Let clear values settle how to read unclear ones, and refuse now what stays unclear."""
        for _, values in self._file.sample:
            for _, take, convert in self._fields:
                with suppress(InvalidRecord, UserError, RecursionError):
                    if (value := take(values)) is not None:
                        convert(value)
        spellings: dict[str, set[str]] = {}
        for line, values in self._file.sample:
            try:
                record = self._build(values)
            except (InvalidRecord, RecursionError):
                continue
            except UserError as error:
                raise UserError(f"line {line}: {error}") from None
            if isinstance(record, Label) and not record.label.lstrip("+-").isdigit():
                spellings.setdefault(normalized(record.label) or record.label, set()).add(
                    record.label
                )
        for labels in spellings.values():
            if len(labels) > 1:
                self._notes.append(f"{' and '.join(map(repr, sorted(labels)))} are separate labels")

    def _mapping(self) -> ColumnMapping:
        file, kind = self._file, self._kind
        names = [name or f"column {number}" for number, name in enumerate(file.names, 1)]
        origins = {_OWN_ID.get(kind, "message_id"): FROM_CONTENT}
        if kind == "events":
            origins["type"] = f"(always {self._default_type})"
            if "timestamp" not in file.mapped:
                self._notes.append("no column gives a time, so events keep the file's order")
        for field, indexes in file.field_columns.items():
            if field in file.mapped:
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


def _type_renamer(
    options: ReadOptions, known: set[str], default: str | None
) -> Callable[[str | None], str | None]:
    """A function that applies --type and --types to an event's type, in any case."""
    known = known | {IGNORE}
    for name in (options.type, *options.types.values()):
        if name is not None and name not in known:
            raise UserError(
                f"--type and --types take {', '.join(sorted(known))}, not "
                f"{name!r}: to add a type, give it a beta with --event-types {name}=1"
            )
    spellings = {name.casefold(): name for name in (*known, *options.types)}

    @lru_cache(maxsize=64)
    def rename(name: str | None) -> str | None:
        if name and name not in options.types:
            name = spellings.get(name.strip().casefold(), name)
        return our_type(name, options.types, default)

    return rename
