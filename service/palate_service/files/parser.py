"""From a file's rows to records that the worker would accept, in the order of its lines.

Rows are converted a batch at a time, column by column. A batch that fails is halved until each
bad row is alone.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import chain, compress, groupby, product
from operator import not_
from typing import Any

from msgspec import defstruct, to_builtins

from palate.decoding import RecordDecoder
from palate.mapping import IGNORE, RECORDS, content_id, encode_json, getter, nest_fields, our_type
from palate.recommend.betas import BUILT_IN_TYPES, READ_TYPES, SHOP_BETAS, Betas
from palate.records import InvalidRecord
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
        list(self._each(file.sample, self._fields))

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
            if half := len(rows) // 2:
                return self._applied(step, rows[:half]) + self._applied(step, rows[half:])
            if isinstance(error, UserError):
                raise UserError(f"line {rows[0].line}: {error}") from None
            reason = str(error).replace("Object missing required field", "the row has no")
            is_deep = isinstance(error, RecursionError)
            return [BadRow(rows[0].line, "a value is nested too deeply" if is_deep else reason)]
        kept = [Row(row.line, x) for row, x in zip(rows, results, strict=True) if x is not None]
        self.ignored += len(rows) - len(kept)
        return kept

    def _as_written(self, lines: list[bytes]) -> list[Any]:
        """For JSON with the contract's names: only what a worker would refuse is converted."""
        if records := self._accepted(lines):
            return records
        alone = [self._accepted([line]) for line in lines]
        converted = iter(self._converted(list(compress(lines, map(not_, alone)))))
        return [records[0] if records else next(converted) for records in alone]

    def _accepted(self, lines: list[bytes]) -> list[Any]:
        """Their records, or none if any of them needs a closer look."""
        try:
            records = self._decode(lines)
        except InvalidRecord:
            return []
        is_odd = self._kind == "events" and {event.type for event in records} - self._types
        labels = {label.label for label in records} if self._kind == "labels" else ()
        return [] if is_odd or any(map(SEVERAL_LABELS.search, labels)) else records

    def _converted(self, rows: list[Any]) -> list[Any]:
        if self._kind != "events":
            return self._records(self._fields(rows))
        rows, read_types = self._file.parsed(rows), self._readers.get("type")
        types = list(map(self._rename_type, read_types(rows) if read_types else [None] * len(rows)))
        wanted = [name != IGNORE for name in types]
        drafts = self._drafts(list(compress(rows, wanted)), type=compress(types, wanted))
        events = iter(self._decode(list(map(encode_json, drafts))))
        return [next(events) if is_wanted else None for is_wanted in wanted]

    def _drafts(self, rows: list[Any], **given: Iterable[Any]) -> list[Any]:
        late = self._late_readers.keys() & set().union(*rows) if self._late_readers else ()
        readers = self._readers | {field: self._late_readers[field] for field in late}
        columns = {f: read(rows) for f, read in readers.items() if f not in given} | given
        return list(map(_draft_class(*columns), *columns.values()))

    def _fields(self, rows: list[Any]) -> Any:
        return to_builtins(self._drafts(self._file.parsed(rows)))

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


@cache
def _draft_class(*fields: str) -> Any:
    """An unchecked record, which leaves out what is None. It is far quicker to make than a dict."""
    names = {f"field{number}": field for number, field in enumerate(fields)}
    return defstruct("Draft", [(x, object, None) for x in names], rename=names, omit_defaults=True)
