"""From a row's values to a record that the worker would accept."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from palate.decoding import RecordDecoder
from palate.mapping import FIELD_PREFIX, IGNORE, content_id, encode_json, nest_fields, our_type
from palate.recommend.weighing import BUILT_IN_TYPES, Weighing
from palate.records import InputRecord, InvalidRecord
from palate_service.errors import UserError
from palate_service.files.cells import Cells, Convert
from palate_service.files.columns import FieldColumns, Sample
from palate_service.files.options import Kind, ReadOptions

Values = Sequence[Any]
Step = tuple[str, Callable[[Values], Any], Convert]

_REQUIRED = {
    "items": ("item_id",),
    "events": ("user_id", "type"),
    "labels": ("label", "text"),
    "messages": ("text",),
}
_IDS = ("item_id", "user_id", "event_id", "message_id", "label")
_TIMES = ("timestamp", "published_at", "expires_at")


def field_steps(
    kind: Kind, field_columns: FieldColumns, cells: Cells, sample: Sample
) -> list[Step]:
    """For each field: its name, how to take its value from a row and how to convert that."""
    converters: dict[str, Convert] = {
        **dict.fromkeys(_IDS, cells.id),
        **dict.fromkeys(_TIMES, cells.time),
        **dict.fromkeys(("type", "model"), cells.string),
        **dict.fromkeys(("rating", "dwell_seconds"), cells.number),
        **dict.fromkeys(("fields", "filters"), cells.object),
        "title": cells.text,
        "text": cells.example if kind == "labels" else cells.text,
        "available": cells.truth,
    }

    def step(field: str, indexes: list[int]) -> Step:
        take = itemgetter(*indexes)
        if field in ("tags", "links"):
            part = cells.string if field == "tags" else cells.id
            lists = [cells.list_of(part, [row[index] for row in sample]) for index in indexes]
            return field, take, lists[0] if len(lists) == 1 else _each(lists, _chained)
        convert = cells.observation if field.startswith(FIELD_PREFIX) else converters[field]
        if len(indexes) == 1:
            return field, take, convert
        if field in _TIMES:
            return field, take, _each([cells.string] * len(indexes), lambda p: convert(" ".join(p)))
        if field in _IDS:
            return field, take, _each([convert] * len(indexes), ":".join)
        if field in ("title", "text"):
            return field, take, _each([convert] * len(indexes), " ".join)
        if field.startswith(FIELD_PREFIX):
            return field, take, _each([convert] * len(indexes), list)
        raise UserError(f"`{field}` takes one column, but --map gives it {len(indexes)}")

    return [step(field, indexes) for field, indexes in field_columns.items() if indexes]


def _each(converters: list[Convert], combine: Convert) -> Convert:
    def convert(values: Values) -> Any:
        pairs = zip(converters, values, strict=True)
        parts = [convert(value) for convert, value in pairs if value is not None]
        parts = [part for part in parts if part is not None and part != ""]
        return combine(parts) if parts else None

    return convert


def _chained(lists: list[list[str]]) -> list[str]:
    return list(dict.fromkeys(each for part in lists for each in part))


class RecordBuilder:
    def __init__(
        self,
        kind: Kind,
        steps: list[Step],
        mapped: set[str],
        options: ReadOptions,
        decoder: RecordDecoder,
        weighing: Weighing,
    ) -> None:
        """`mapped` names the fields that the file is known to have."""
        self._steps = steps
        self._mapped = mapped
        self._options = options
        self._known_types = {*BUILT_IN_TYPES, *weighing.event_types, IGNORE}
        self._spellings = {name.casefold(): name for name in (*self._known_types, *options.types)}
        self.default_type = options.type or (None if "type" in mapped else "rate")
        self._our_type = lru_cache(maxsize=64)(self._find_type)
        self._complete = {
            "items": self._complete_item,
            "events": self._complete_event,
            "labels": self._complete_message,
            "messages": self._complete_message,
        }[kind]
        self.decode: Callable[[bytes], InputRecord] = getattr(decoder, kind.removesuffix("s"))
        self._required = _REQUIRED[kind]
        for name in (options.type, *options.types.values()):
            if name is not None and name not in self._known_types:
                raise UserError(
                    f"--type and --types take {', '.join(sorted(self._known_types))}, not "
                    f"{name!r}: to add a type, give it a beta with --event-types {name}=1"
                )

    def build(self, values: Values) -> InputRecord | None:
        """The row's record, or None if its type is one to ignore."""
        record = {}
        problem = None
        for field, take, convert in self._steps:
            try:
                if (value := take(values)) is not None and (value := convert(value)) is not None:
                    record[field] = value
            except InvalidRecord as error:
                problem = problem or f"`{field}` {error}"
        self._complete(record)
        if record.get("type") == IGNORE:
            return None
        if problem:
            raise InvalidRecord(problem)
        for field in self._required:
            if record.get(field) is None:
                raise InvalidRecord(f"the row has no `{field}`")
        return self.decode(encode_json(record))

    def _complete_event(self, event: dict[str, Any]) -> None:
        event["type"] = self._our_type(event.get("type"))

    def _find_type(self, name: str | None) -> str | None:
        if name and name not in self._options.types:
            name = self._spellings.get(name.strip().casefold(), name)
        return our_type(name, self._options.types, self.default_type)

    def _complete_item(self, item: dict[str, Any]) -> None:
        for field in ("title", "text", "tags", "links"):
            if not item.get(field):
                item.pop(field, None)
        # Among items that have ids, one without could never match an event.
        if "item_id" not in item and "item_id" not in self._mapped:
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
