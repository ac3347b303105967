"""From a file's rows to records that the worker would accept, in the order of its lines.

Rows are converted a batch at a time, column by column. A batch with a bad cell is split until
that cell's row is alone.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import chain, compress, groupby, product
from typing import Any

from msgspec import defstruct

from palate.inputs.decoding import RecordDecoder
from palate.inputs.mapping import (
    IGNORE,
    RECORDS,
    content_id,
    encode_json,
    getter,
    nest_fields,
    our_type,
)
from palate.recommend.users.betas import BUILT_IN_TYPES, READ_TYPES, SHOP_BETAS, Betas
from palate.records import Event, InvalidRecord, Label
from palate_service.errors import UserError
from palate_service.files.cells import SEVERAL_LABELS, Cells, Step
from palate_service.files.columns import Columns
from palate_service.files.json_lines import JsonLines, is_json
from palate_service.files.names import OTHER_TYPE_NAMES, WITHOUT_ITEM, normalized
from palate_service.files.rows import BadRow, Row, Rows, batched
from palate_service.files.table import Table
from palate_service.files.text_file import Progress, TextFile

_BATCH_ROWS = 512


class Parser:
    def __init__(self, text: TextFile, columns: Columns, decoder: RecordDecoder, betas: Betas):
        self.ignored, self._decode = 0, partial(decoder.batch, RECORDS[columns.kind])
        self._columns, self._kind, self._options = columns, columns.kind, columns.options
        self._file = file = (JsonLines if is_json(text, columns) else Table)(text, columns)
        self._types = {*BUILT_IN_TYPES, *READ_TYPES, *SHOP_BETAS, *WITHOUT_ITEM, *betas.event_types}
        self._rename_type = self._type_renamer(betas)
        is_objects, is_converted = isinstance(file, JsonLines), bool(text.converted_from)
        cells = Cells(self._kind, self._options, is_objects, is_converted, columns.mapping.note)
        sample = file.parsed([row.record for row in file.sample])
        getters = {field: [file.getters[n] for n in each] for field, each in columns.of.items()}
        self._readers = {f: cells.reader(f, each, sample) for f, each in getters.items() if each}
        # In JSON, a field may first appear far down the file.
        self._late_readers = {f: cells.reader(f, [getter(f)], []) for f in file.unseen_fields}
        # Let clear values settle how to read unclear ones, and then refuse what stays unclear.
        for row, read in product(sample, self._readers.values()):
            with suppress(InvalidRecord, UserError, RecursionError):
                read([row])
        list(self._each(file.sample, self._as_written if file.passes_through else self._fields))

    def rows(self, on_progress: Progress) -> Rows:
        self.ignored, rows = 0, self._file.rows(on_progress)
        if shop := self._columns.shop:
            return self._each(shop.items(self._each(rows, self._fields)), self._records)
        return self._each(rows, self._as_written if self._file.passes_through else self._converted)

    def _each(self, rows: Iterable[Row | BadRow], step: Step) -> Rows:
        """Apply a step to the good rows, and pass on the bad. A step gives None to ignore one."""
        return chain.from_iterable(
            self._applied(step, batch) if kind is Row else batch
            for kind, alike in groupby(rows, type)
            for batch in batched(alike, _BATCH_ROWS)
        )

    def _applied(self, step: Step, rows: list[Any]) -> list[Any]:
        try:
            results = step([row.record for row in rows])
        except (InvalidRecord, UserError, RecursionError) as error:
            if len(rows) > 1:
                parts = batched(rows, max(1, len(rows) // 8))
                return [row for part in parts for row in self._applied(step, part)]
            if isinstance(error, UserError):
                raise UserError(f"line {rows[0].line}: {error}") from None
            is_deep = isinstance(error, RecursionError)
            results = [InvalidRecord("a value is nested too deeply" if is_deep else str(error))]
        kept = [
            Row(row.line, x) if type(x) is not InvalidRecord else BadRow(row.line, _reason(x))
            for row, x in zip(rows, results, strict=True)
            if x is not None
        ]
        self.ignored += len(rows) - len(kept)
        return kept

    def _as_written(self, lines: list[bytes]) -> list[Any]:
        """For JSON with the contract's names: only what a worker would refuse is converted."""
        records = self._decode(lines)
        odd = [
            type(x) is InvalidRecord
            or (type(x) is Event and x.type not in self._types)
            or (type(x) is Label and SEVERAL_LABELS.search(x.label))
            for x in records
        ]
        converted = iter(self._converted(list(compress(lines, odd))))
        return [next(converted) if is_odd else x for x, is_odd in zip(records, odd, strict=True)]

    def _converted(self, rows: list[Any]) -> list[Any]:
        if self._kind != "events":
            return self._records(self._fields(rows))
        rows, read_types = self._file.parsed(rows), self._readers.get("type")
        types = list(map(self._rename_type, read_types(rows) if read_types else [None] * len(rows)))
        wanted = [name != IGNORE for name in types]
        columns = self._read(list(compress(rows, wanted)), type=compress(types, wanted))
        drafts = map(_draft_class(*columns), *columns.values())
        events = iter(self._decode(list(map(encode_json, drafts))))
        return [next(events) if is_wanted else None for is_wanted in wanted]

    def _read(self, rows: list[Any], **given: Iterable[Any]) -> dict[str, Iterable[Any]]:
        """A column of values for each field."""
        late = self._late_readers.keys() & set().union(*rows) if self._late_readers else ()
        readers = self._readers | {field: self._late_readers[field] for field in late}
        return given | {field: read(rows) for field, read in readers.items() if field not in given}

    def _fields(self, rows: list[Any]) -> list[dict[str, Any]]:
        drafts: list[dict[str, Any]] = [{} for _ in rows]
        for field, column in self._read(self._file.parsed(rows)).items():
            for draft, value in zip(drafts, column, strict=True):
                if value is not None:
                    draft[field] = value
        return drafts

    def _records(self, drafts: list[dict[str, Any]]) -> list[Any]:
        is_nested = any("." in field for field in self._readers)
        complete = self._complete_item if self._kind == "items" else self._complete_message
        for draft in drafts:
            if is_nested:
                nest_fields(draft)
            complete(draft)
        return self._decode(list(map(encode_json, drafts)))

    def _complete_item(self, item: dict[str, Any]) -> None:
        for field in ("title", "text", "tags", "links"):
            if not item.get(field):
                item.pop(field, None)
        # Among items that have ids, one without could never match an event.
        if "item_id" not in item and "item_id" not in self._readers:
            item["item_id"] = content_id(item if {"title", "text"} & {*item} else {"fields": item})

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
        types, default = self._options.types, self._columns.default_type()
        for name in {self._options.type or IGNORE, *types.values()} - {IGNORE}:
            try:
                betas.check_type(name)
            except InvalidRecord as bad:
                raise UserError(f"--type, --types: {bad}, or add --event-types {name}=1") from None
        known = (*sorted(self._types), IGNORE, *types)
        spellings = OTHER_TYPE_NAMES | {normalized(name): name for name in known}

        @lru_cache(maxsize=64)
        def rename(name: str | None) -> str | None:
            if name and name not in known:
                name = spellings.get(normalized(name) or name, name)
            return our_type(name, types, default)

        return rename


def _reason(error: InvalidRecord) -> str:
    return str(error).replace("Object missing required field", "the row has no")


@cache
def _draft_class(*fields: str) -> Any:
    """An unchecked event, which leaves out what is None. It is far quicker to make than a dict."""
    return defstruct("Draft", [(field, object, None) for field in fields], omit_defaults=True)
