"""From a cell, or a JSON value, to the value of a field. None stands for no value."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from math import prod
from typing import Any
from unicodedata import normalize

import msgspec

from palate.classify.features.markup import read_html
from palate.inputs.mapping import Kind, encode_json
from palate.records import InvalidRecord
from palate.times import MILLISECONDS_FROM
from palate_service.errors import UserError
from palate_service.files.names import decided_field, normalized
from palate_service.files.numbers_and_dates import Notation, readings
from palate_service.files.options import ReadOptions

Convert = Callable[[Any], Any]
Step = Callable[[list[Any]], list[Any]]  # gives a value for each of a batch of rows

_CACHED_CELLS = 1 << 15
_SELDOM_REPEATED = ("title", "text", "embedding", "message_id", "event_id", "timestamp")
_NULLS = {"", "NULL", "null", "\\N", "NaN", "#N/A"}
_NO_VALUE = _NULLS | {"nan", "NaT", "None", "NA", "N/A", "n/a"}
_NO_TAG = _NULLS | {"(no genres listed)"}
_TRUE, _FALSE = "true|t|yes|y|1|1[.]0", "false|f|no|n|0|0[.]0"
_IN_STOCK = "instock|(on)?backorder|preorder|available(fororder)?|limited.*|buildtoorder"
_OUT_OF_STOCK = "outofstock|soldout|discontinued|unavailable"
_LISTED, _UNLISTED = "active|visible|catalog", "draft|archived|unlisted|private|hidden|search"
_CURRENCY = re.compile(r"^([A-Z]{0,3}[$€£¥₹]|[A-Z]{3})\s?|\s?([A-Za-z]{3}|[$€£¥₹])$")
_WHOLE = re.compile(r"(-?\d{1,15})[.,]0+")
_DAMAGED = re.compile(
    r"-?(\d([.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+|\d{16,}[.,]0+"  # rounded
    r"|[1-9]\d{0,2}(([,\u00a0\u202f]\d{3})+|(\.\d{3}){1,2})([.,]0+)?)"  # grouped in thousands
    r"|#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|#+)"
)
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
SEVERAL_LABELS = re.compile(r"\||^\[['\"]")
_CODE = re.compile(r"\+|0\d|\d{16}")


class Cells:
    """Converts one file's values. In JSON Lines, text and ids stay as written."""

    def __init__(
        self, kind: Kind, options: ReadOptions, is_json: bool, is_converted: bool, note: Convert
    ) -> None:
        self._kind, self._options, self._note = kind, options, note
        self._is_json, self._verbatim = is_json, is_json and not is_converted
        # The numbers of a workbook or a Parquet file were written out with a point.
        typed = "point" if is_converted and not is_json else None
        self._notation = Notation(options, options.decimal_mark or typed)
        self.number = self._parsing(self._notation.number, int, float)
        self.money = self._parsing(lambda x: self.number(_CURRENCY.sub("", x) or x), int, float)

    def reader(self, field: str, getters: list[Any], sample: list[Any]) -> Step:
        """How to read a field from rows, given a getter for each of its columns."""
        rules = [self._rule(field, list(map(get, sample))) for get in getters]
        converters, join = [convert for convert, _ in rules], rules[0][1]
        if len(getters) > 1 and join is None:
            raise UserError(f"`{field}` takes one column, but --map gives it {len(getters)}")
        if len(getters) > 1 and converters[0] == self.time:
            converters = [self.string] * len(getters)
        # Most columns repeat their values. Those of JSON may not be hashable.
        if not (self._is_json or field in _SELDOM_REPEATED):
            converters = list(map(lru_cache(_CACHED_CELLS), converters))

        def joined(*cells: Any) -> Any:
            parts = [cell for cell in cells if cell is not None and cell != ""]
            return join(parts) if len(parts) >= (len(cells) if join is prod else 1) else None

        def read(rows: list[Any]) -> list[Any]:
            try:
                columns = [
                    [None if cell is None else convert(cell) for cell in map(get, rows)]
                    for get, convert in zip(getters, converters, strict=True)
                ]
                return list(map(joined, *columns)) if columns[1:] else columns[0]
            except InvalidRecord as error:
                raise InvalidRecord(f"`{decided_field(field)}` {error}") from None

        return read

    def _rule(self, field: str, sample: list[Any]) -> tuple[Convert, Any]:
        """How to read one of a field's cells, and how to join several if it takes them."""
        ids = self.list_of(self.id, sample)
        rules: list[tuple[str, Convert, Convert | None]] = [
            (r"fields\..+", self.message_field, list),
            (r"attributes\.price|sale:price", self.price, None),
            (r"attributes\.brand", lambda x: self.word(x) if isinstance(x, str) else x, None),
            (r"attributes\..+", self.attribute(sample), lambda parts: [*map(str, parts)]),
            ("tags", self.list_of(self.string, sample), _union),
            ("item_ids", lambda x: ids(x) or None, None),
            ("links|labels", ids, _union),
            (r"\w+_id(:number)?", self.id, ":".join),
            ("label", self.label, ":".join),
            (r"\w+_at|timestamp|sale:(from|until)", self.time, lambda x: self.time(" ".join(x))),
            ("sale:period", lambda x: [*map(self.time, str(x).split("/"))], None),
            ("rating|dwell_seconds", self.number, None),
            ("value", self.money, prod),
            ("fields|filters|attributes", self._parsing(_object, dict), None),
            ("title|text", self.text, " ".join),
            ("available(:stock)?", self._parsing(_is_in_stock), all),
            ("available:(published|status)", self._parsing(_is_listed), None),
            ("sandbox", self._parsing(_boolean), None),
            ("embedding", self._parsing(_embedding, list), None),
            ("format", self.word, None),
            (".*", self.string, None),
        ]
        return next(rule[1:] for rule in rules if re.fullmatch(rule[0], field, re.S))

    def _parsing(self, parse: Convert, *ready: type) -> Convert:
        """A converter that parses a cell's text. A JSON value of a `ready` type needs nothing."""

        def convert(value: Any) -> Any:
            if type(value) in ready:
                return value
            return None if (text := self.string(value).strip()) in _NO_VALUE else parse(text)

        return convert

    def string(self, value: Any) -> str:
        if isinstance(value, str):
            return value if self._verbatim else normalize("NFC", value.strip())
        if isinstance(value, (list, dict)):
            raise InvalidRecord("is an array or an object: give --map a dotted path into it")
        return encode_json(value).decode()

    def word(self, value: Any) -> str | None:
        return None if (text := self.string(value)) in _NULLS else text

    def text(self, value: Any) -> str | None:
        if isinstance(value, list):
            value = " ".join(self.string(part) for part in value if part is not None)
        text = strip_html(self.string(value)) if self._options.strip_html else self.string(value)
        # In a table of labels, an empty cell is a gap and not something to learn from.
        return text if text or self._verbatim or self._kind != "labels" else None

    def id(self, value: Any) -> str | None:
        if isinstance(value, str) and (
            self._verbatim or (value.isascii() and value.isalnum() and value not in _NULLS)
        ):
            return value
        text = self.string(value) if self._options.exact_ids else self.word(value)
        if self._options.exact_ids or not text:
            return text or None
        if _DAMAGED.fullmatch(text) or (isinstance(value, float) and abs(value) >= 1e15):
            hint = "export the column as text, or pass --exact-ids to keep it"
            raise InvalidRecord(f"is {text!r:.60}, as a spreadsheet rewrites a number: {hint}")
        if whole := _WHOLE.fullmatch(text):
            self._note("ids like 7.0 are read as 7; --exact-ids keeps them")
        return whole[1] if whole else text

    def label(self, value: Any) -> str | None:
        if (name := self.id(value)) and not self._options.exact_ids and SEVERAL_LABELS.search(name):
            hint = "pass --map labels=COLUMN, or --exact-ids if it is one label's name"
            raise InvalidRecord(f"is {name!r:.60}, which is several labels: {hint}")
        return name

    def time(self, value: Any) -> Any:
        if not isinstance(value, str):
            finer = isinstance(value, (int, float)) and value >= MILLISECONDS_FROM * 1000
            if not (finer or self._options.date_format):
                return value  # The contract says what a JSON number means.
            value = self.string(value)
        return None if (text := value.strip()) in _NO_VALUE else self._notation.time(text)

    def price(self, value: Any) -> Any:
        with suppress(InvalidRecord):
            return self.money(value)
        return value  # such as `Free`

    def attribute(self, sample: list[Any]) -> Convert:
        """A converter for a column of lists, booleans, numbers or words, as its sample is."""
        cells = {cell.strip() for cell in sample if isinstance(cell, str)} - _NO_VALUE
        convert: Convert = self.word
        if any("|" in cell or cell.startswith("[") for cell in cells):
            convert = self.list_of(self.string, sample)
        elif cells and all(cell.lower() in ("true", "false") for cell in cells):
            convert = self._parsing(_boolean)
        elif all(readings(cell) and not _CODE.match(cell) for cell in cells):
            convert = self.message_field
        return lambda cell: convert(cell) if isinstance(cell, str) and not self._verbatim else cell

    def message_field(self, value: Any) -> Any:
        """A postcode or a phone number is not a quantity."""
        if self._verbatim or not isinstance(value, str):
            return value
        text = self.word(value)
        return self.number(text) if text and readings(text) and not _CODE.match(text) else text

    def list_of(self, convert: Convert, sample: list[Any]) -> Convert:
        """A converter for a column of lists, which finds its separator in a sample of cells."""
        joined = "".join(cell for cell in sample if isinstance(cell, str))
        separator = self._options.list_separator or _separator(joined)

        def read(value: Any) -> list[Any]:
            parts = _split(value.strip(), separator) if isinstance(value, str) else value
            parts = parts if isinstance(parts, list) else [parts]
            return [each for part in parts if part is not None and (each := convert(part))]

        return read


def _boolean(text: str, yes: str = _TRUE, no: str = _FALSE) -> bool:
    """`yes` and `no` match further words that mean true and false."""
    word = normalized(text) if text[0].isalpha() else text
    if not (found := re.fullmatch(f"({_TRUE}|{yes})|{_FALSE}|{no}", word)):
        raise InvalidRecord(f"is {text!r:.60}, not true or false: correct it, or change --map")
    return bool(found[1])


def _is_in_stock(text: str) -> bool:
    counts = readings(text.lstrip("'")).values()
    return min(counts) > 0 if counts else _boolean(text, _IN_STOCK, _OUT_OF_STOCK)


def _is_listed(text: str) -> bool:
    """Whether a shop shows a product. WooCommerce numbers its other states -1, 0 and 2."""
    states = readings(text.lstrip("'")).values()
    return 1 in states if states else _boolean(text, _LISTED, _UNLISTED)


def _embedding(text: str) -> list[float] | None:
    with suppress(ValueError):
        return list(map(float, re.findall(r"[^\s,;|[\]{}]+", text))) or None
    raise InvalidRecord(f"is {text!r:.60}, not numbers such as [0.1, 0.2]")


def _object(text: str) -> dict[str, Any]:
    with suppress(msgspec.MsgspecError):
        return msgspec.json.decode(text, type=dict[str, Any])
    raise InvalidRecord("is not a JSON object: correct it, or change --map")


def _union(lists: list[list[str]]) -> list[str]:
    return list(dict.fromkeys(each for part in lists for each in part))


def _split(text: str, separator: str | None) -> list[Any]:
    if text.startswith("[") and text.endswith("]"):
        with suppress(msgspec.MsgspecError):
            return msgspec.json.decode(text, type=list[str | int | None])
        if (text := text[1:-1].strip()).startswith("{"):
            raise InvalidRecord("is a list of objects: choose another column with --map, or none")
        if text.startswith(("'", '"')):  # As pandas writes a list.
            return [single or double for single, double in _QUOTED.findall(text)]
    parts = text.split(separator or _separator(text) or "|")
    return [part for part in map(str.strip, parts) if part not in _NO_TAG]


def _separator(text: str) -> str | None:
    # A comma is often part of a tag, and a bar never is.
    commonest = "|" if "|" in text else max(";,", key=text.count)
    return commonest if commonest in text else None


def strip_html(html: str) -> str:
    return " ".join(read_html(html)[0].split())
