"""A JSON Lines file, whose columns are the dotted paths in its first objects."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from palate.inputs.mapping import CONTRACT, getter, json_object
from palate.records import InvalidRecord
from palate_service.errors import UserError
from palate_service.files.columns import Columns
from palate_service.files.names import WITHOUT_ITEM
from palate_service.files.rows import Row
from palate_service.files.text_file import Progress, TextFile

_MAX_PATHS = 500
_MAX_DEPTH = 4
_REQUIRED_FIELDS = {"items": 1, "events": 2, "labels": 3, "messages": 2}  # which come first
_STARTS_AS_JSON = re.compile(r'\s*((#|//|```).*\s*)*+\{\s*["}]')


def is_json(text: TextFile, columns: Columns) -> bool:
    if not text.converted_from and (columns.options.format or columns.options.delimiter):
        return columns.options.format == "jsonl"
    starts = [line.lstrip()[:2] for line in text.head[:20]]
    return starts.count('{"') * 2 >= len(starts) or bool(_STARTS_AS_JSON.match("".join(text.head)))


class JsonLines:
    def __init__(self, text: TextFile, columns: Columns) -> None:
        self._text, options = text, columns.options
        columns.mapping.format = text.converted_from or "JSON Lines"
        self.sample = [row for row in _rows(text.head, text.first_line) if _is_object(row)]
        if not (objects := self.parsed([row.record for row in self.sample])):
            raise UserError(
                "JSON Lines has one whole object on each line, with no comma after it: "
                "convert it with `jq -c .`, or pass --format csv if it is a table"
            )
        whole = {"fields", "filters", "attributes"} & {*CONTRACT[columns.kind]}
        paths = dict.fromkeys(path for each in objects for path in _paths(each, whole))
        names = columns.names = list(islice(paths, _MAX_PATHS))
        for path in chain(*columns.flags.values()):
            values = (getter(path)(json_object(x.record)) for x in self.rows() if _is_object(x))
            if columns.find(path) is None and any(value is not None for value in values):
                names.append(path)
        self.getters = [getter(name) for name in names]
        columns.choose([[get(each) for get in self.getters] for each in objects])
        own = {name: [n] for n, name in enumerate(names) if name in CONTRACT[columns.kind]}
        if not text.converted_from:
            columns.of |= {f: own[f] for f in own if f in columns.of and f not in columns.flags}
        follows_contract = not text.converted_from and _follows_contract(columns, objects)
        if columns.flags or not follows_contract:
            columns.check()
        else:  # The contract ignores other keys, however familiar their names.
            for field, name in ((f, names[columns.of[f][0]]) for f in columns.of if f not in own):
                columns.mapping.note(f"{name} is ignored; --map {field}={name} reads it")
            columns.of, columns.shop = own, None
        flags = options.types, options.model, options.label, options.strip_html, options.date_format
        is_changed = any(flags) or columns.shop or not columns.of.items() <= own.items()
        self.passes_through = follows_contract and not is_changed
        self.unseen_fields = {*CONTRACT[columns.kind]} - {*columns.of, *names}

    def rows(self, on_progress: Progress = lambda done: None) -> Iterator[Row]:
        return _rows(self._text.lines(on_progress), self._text.first_line)

    def parsed(self, lines: list[bytes]) -> list[dict[str, Any]]:
        try:
            return list(map(json_object, lines))
        except InvalidRecord as error:
            hint = "; JSON has no NaN, so write null" if b" NaN" in lines[0] else ""
            raise InvalidRecord(f"the line is not one JSON object: {error}{hint}") from None


def _rows(lines: Iterable[str], first_line: int) -> Iterator[Row]:
    for number, line in enumerate(lines, first_line):
        if not line.isspace():  # Joined files have a byte-order mark where each begins.
            yield Row(number, line.lstrip("\ufeff").encode(errors="surrogatepass"))


def _is_object(row: Row) -> bool:
    with suppress(InvalidRecord):
        return json_object(row.record) is not None
    return False


def _follows_contract(columns: Columns, objects: list[dict[str, Any]]) -> bool:
    keys = {*CONTRACT[columns.kind][: _REQUIRED_FIELDS[columns.kind]]}
    if columns.kind == "events" and any(x.get("type") not in WITHOUT_ITEM for x in objects):
        keys.add("item_id")
    return any(each.keys() >= keys for each in objects[:50])


def _paths(document: dict[str, Any], whole: set[str], depth: int = 1) -> Iterator[str]:
    for key, value in document.items():
        if isinstance(value, dict) and key not in whole and depth < _MAX_DEPTH:
            yield from (f"{key}.{path}" for path in _paths(value, set(), depth + 1))
        else:
            yield key
