"""A JSON Lines file, whose columns are the dotted paths in its first objects."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from palate.mapping import getter, json_object
from palate.records import InvalidRecord
from palate_service.errors import UserError
from palate_service.files.columns import (
    FieldColumns,
    check_columns,
    explicit_columns,
    find_column,
    infer_columns,
    mapped_fields,
    parse_map_flags,
)
from palate_service.files.names import CONTRACT
from palate_service.files.options import Kind, ReadOptions
from palate_service.files.text_file import Progress, TextFile

_MAX_PATHS = 500
_MAX_DEPTH = 4
_STARTS_AS_JSON = re.compile(r'\s*((#|//|```).*\s*)*+(\{\s*["}]|(?P<array>\[\s*(\{|\]\s*\Z)))')
_REQUIRED = {
    "items": {"item_id"},
    "events": {"user_id", "type"},
    "labels": {"message_id", "label", "text"},
    "messages": {"message_id", "text"},
}


def is_json(text: TextFile, options: ReadOptions) -> bool:
    if options.format or options.delimiter:
        return options.format == "jsonl"
    starts = [line.lstrip()[:2] for line in text.head[:20]]
    return starts.count('{"') * 2 >= len(starts) or bool(_STARTS_AS_JSON.match("".join(text.head)))


class JsonLines:
    format = "JSON Lines"

    def __init__(self, text: TextFile, kind: Kind, options: ReadOptions, notes: list[str]) -> None:
        self._text = text
        by_line = self._first_objects()
        objects = list(by_line.values())
        paths = dict.fromkeys(path for each in objects for path in _paths(each, CONTRACT[kind]))
        self.names = list(islice(paths, _MAX_PATHS))
        for path in chain(*parse_map_flags(kind, options).values()):
            if find_column(path, self.names) is None and self._occurs(path, objects):
                self.names.append(path)
        getters = [getter(name) for name in self.names]
        sample = [[get(each) for get in getters] for each in objects]

        explicit = explicit_columns(kind, options, self.names)
        if not explicit and _follows_contract(kind, objects):
            # The contract ignores other keys, however familiar their names.
            self.field_columns = {
                name: [i] for i, name in enumerate(self.names) if name in CONTRACT[kind]
            }
            self._note_ignored(kind, sample, notes)
        else:
            self.field_columns = infer_columns(kind, explicit, self.names, sample, notes)
            self._prefer_own_names(explicit)
            check_columns(kind, self.field_columns, self.names, options)
        self.renames = any(
            [self.names[index] for index in indexes] != [field]
            for field, indexes in self.field_columns.items()
        )
        self.mapped = mapped_fields(self.field_columns)
        # A field may first appear far down the file.
        unseen = [f for f in CONTRACT[kind] if f not in self.field_columns and f not in self.names]
        self.field_columns |= {field: [len(self.names) + n] for n, field in enumerate(unseen)}
        self.names += unseen
        used = {index for indexes in self.field_columns.values() for index in indexes}
        self._getters = [(index, getter(self.names[index])) for index in used]
        self.sample = [(line, self._values(each)) for line, each in by_line.items()]

    def rows(self, on_progress: Progress) -> Iterator[tuple[int, bytes]]:
        for number, line in enumerate(self._text.lines(on_progress), self._text.first_line):
            if not line.isspace():
                yield number, _utf8(line)

    def values(self, line: bytes) -> list[Any]:
        """A line's value in each column that is used."""
        try:
            return self._values(json_object(line))
        except InvalidRecord as error:
            hint = "; JSON has no NaN, so write null" if b" NaN" in line else ""
            raise InvalidRecord(f"the line is not one JSON object: {error}{hint}") from None

    def _values(self, document: dict[str, Any]) -> list[Any]:
        values = [None] * len(self.names)
        for index, get in self._getters:
            values[index] = get(document)
        return values

    def _first_objects(self) -> dict[int, dict[str, Any]]:
        start = _STARTS_AS_JSON.match("".join(self._text.head))
        objects = {}
        for number, line in enumerate(self._text.head, self._text.first_line):
            with suppress(InvalidRecord):
                objects[number] = json_object(_utf8(line))
        if start and start["array"]:
            raise UserError("it is a JSON array, not JSON Lines: convert it with `jq -c '.[]'`")
        if not objects:
            raise UserError(
                "JSON Lines has one whole object on each line, with no comma after it: "
                "convert it with `jq -c .`, or pass --format csv if it is a table"
            )
        return objects

    def _occurs(self, path: str, objects: list[dict[str, Any]]) -> bool:
        get = getter(path)
        if any(get(each) is not None for each in objects):
            return True
        for line in self._text.lines():
            with suppress(InvalidRecord):
                if get(json_object(_utf8(line))) is not None:
                    return True
        return False

    def _prefer_own_names(self, explicit: FieldColumns) -> None:
        for field in self.field_columns.keys() - explicit.keys():
            own = [index for index in self.field_columns[field] if self.names[index] == field]
            self.field_columns[field] = own or self.field_columns[field]

    def _note_ignored(self, kind: Kind, sample: list[list[Any]], notes: list[str]) -> None:
        with suppress(UserError):
            inferred = infer_columns(kind, self.field_columns, self.names, sample, [])
            for field, indexes in inferred.items():
                if field not in self.field_columns:
                    name = self.names[indexes[0]]
                    notes.append(f"{name} is not in the contract; --map {field}={name} reads it")


def _utf8(line: str) -> bytes:
    # Files that were joined end to end have a byte-order mark where each begins.
    return line.lstrip("\ufeff").encode(errors="surrogatepass")


def _follows_contract(kind: Kind, objects: list[dict[str, Any]]) -> bool:
    return any(
        each.keys() >= _REQUIRED[kind]
        and (kind != "events" or "item_id" in each or _needs_no_item(objects))
        for each in objects[:50]
    )


def _needs_no_item(events: list[dict[str, Any]]) -> bool:
    return all(event.get("type") in ("refresh", "forget") for event in events)


def _paths(document: dict[str, Any], whole: tuple[str, ...], depth: int = 1) -> Iterator[str]:
    for key, value in document.items():
        opaque = key in whole and key in ("fields", "filters")
        if isinstance(value, dict) and not opaque and depth < _MAX_DEPTH:
            yield from (f"{key}.{path}" for path in _paths(value, (), depth + 1))
        else:
            yield key
