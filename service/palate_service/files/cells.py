"""From a cell, or a JSON value, to the value of a field. None stands for no value."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import msgspec

from palate.classify.features.markup import read_html
from palate.mapping import encode_json, json_object
from palate.records import InvalidRecord
from palate.times import MILLISECONDS_FROM
from palate_service.errors import UserError
from palate_service.files.names import normalized
from palate_service.files.numbers_and_dates import Dates, Numbers, readings

if TYPE_CHECKING:
    from palate_service.files.columns import Columns

Convert = Callable[[Any], Any]

_CACHED_CELLS = 1 << 15
_SELDOM_REPEATED = ("title", "text", "embedding", "message_id", "event_id")
_NULLS = {"", "NULL", "null", "\\N", "NaN", "#N/A"}
_NO_VALUE = _NULLS | {"nan", "NaT", "None", "NA", "N/A", "n/a"}
_NO_TAG = _NULLS | {"(no genres listed)"}
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}
_IN_STOCK = re.compile(
    "instock|(on)?backorder|preorder|available(fororder)?|limited.*|buildtoorder"
)
_OUT_OF_STOCK = ("outofstock", "soldout", "discontinued", "unavailable")
_STATUSES = {
    **dict.fromkeys(("active", "visible", "catalog"), True),
    **dict.fromkeys(("draft", "archived", "unlisted", "private", "hidden", "search"), False),
}
_CURRENCY = re.compile(r"^([A-Z]{0,3}[$€£¥₹]|[A-Z]{3})\s?|\s?([A-Za-z]{3}|[$€£¥₹])$")
_WHOLE = re.compile(r"(-?\d{1,15})[.,]0+")
_DAMAGED = re.compile(
    r"-?(\d([.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+|\d{16,}[.,]0+"  # rounded
    r"|[1-9]\d{0,2}(([,\u00a0\u202f]\d{3})+|(\.\d{3}){1,2})([.,]0+)?)"  # grouped in thousands
    r"|#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|#+)"
)
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_CODE = re.compile(r"\+|0\d|\d{16}")


class Cells:
    """Converts one file's values. In JSON Lines, text and ids stay as written."""

    def __init__(self, columns: "Columns", is_json: bool, is_converted: bool) -> None:
        self._kind, self._options, self._note = columns.kind, columns.options, columns.mapping.note
        self._is_json, self._verbatim = is_json, is_json and not is_converted
        # The numbers of a workbook or a Parquet file were written out with a point.
        typed = "point" if is_converted and not is_json else None
        self._numbers = Numbers(self._options.decimal_mark or typed)
        self._dates = Dates(self._options, self._numbers)

    def reader(self, field: str, getters: list[Any], rows: list[Any]) -> tuple[Convert, Convert]:
        """How to take a field's cells from a row, and how to convert them. `rows` is a sample."""
        rules = [self._rule(field, list(map(get, rows))) for get in getters]
        (convert, join), is_time = rules[0], rules[0][0] == self.time
        if len(getters) == 1:
            # Most columns repeat their values. Those of JSON may not be hashable.
            is_cached = not (self._is_json or is_time or field in _SELDOM_REPEATED)
            return getters[0], lru_cache(_CACHED_CELLS)(convert) if is_cached else convert
        if join is None:
            raise UserError(f"`{field}` takes one column, but --map gives it {len(getters)}")
        converters = [self.string if is_time else each for each, _ in rules]

        def joined(cells: list[Any]) -> Any:
            parts = [f(cell) for f, cell in zip(converters, cells, strict=True) if cell is not None]
            parts = [part for part in parts if part is not None and part != ""]
            return join(parts) if len(parts) >= (len(cells) if join is prod else 1) else None

        return lambda row: [get(row) for get in getters], joined

    def _rule(self, field: str, sample: list[Any]) -> tuple[Convert, Convert | None]:
        """How to read one of a field's cells, and how to join several."""
        ids = self.list_of(self.id, sample)
        rules: list[tuple[str, Convert, Convert | None]] = [
            (r"fields\..+", self.message_field, list),
            (r"attributes\.price|sale:price", self.price, None),
            (r"attributes\.brand", lambda x: self.word(x) if isinstance(x, str) else x, None),
            (r"attributes\..+", self.attribute(sample), lambda parts: [*map(str, parts)]),
            ("tags", self.list_of(self.string, sample), _union),
            ("item_ids", lambda x: ids(x) or None, None),
            ("links|labels", ids, _union),
            (r"\w+_id(:number)?|label", self.id, ":".join),
            (r"\w+_at|timestamp|sale:(from|until)", self.time, lambda x: self.time(" ".join(x))),
            ("sale:period", lambda x: [*map(self.time, str(x).split("/"))], None),
            ("rating|dwell_seconds", self.number, None),
            ("value", self.money, prod),
            ("fields|filters|attributes", self.object, None),
            ("title|text", self.label_text if self._kind == "labels" else self.text, " ".join),
            ("available(:stock)?", self.stock, all),
            ("available:(published|status)", self.is_listed, None),
            ("sandbox", self.boolean, None),
            ("embedding", self.embedding, None),
            ("format", self.word, None),
            (".*", self.string, None),
        ]
        return next(rule[1:] for rule in rules if re.fullmatch(rule[0], field, re.S))

    def string(self, value: Any) -> str:
        if isinstance(value, str):
            return value if self._verbatim else normalize("NFC", value.strip())
        if isinstance(value, list | dict):
            raise InvalidRecord("is an array or an object: give --map a dotted path into it")
        return encode_json(value).decode()

    def text(self, value: Any) -> str:
        if isinstance(value, list):
            value = " ".join(self.string(part) for part in value if part is not None)
        text = self.string(value)
        return strip_html(text) if self._options.strip_html else text

    def id(self, value: Any) -> str | None:
        if isinstance(value, str) and (
            self._verbatim or (value.isascii() and value.isalnum() and value not in _NULLS)
        ):
            return value
        text = self.string(value)
        if self._options.exact_ids:
            return text or None
        if text in _NULLS:
            return None
        if _DAMAGED.fullmatch(text) or (isinstance(value, float) and abs(value) >= 1e15):
            raise InvalidRecord(
                f"is {text!r:.60}, as a spreadsheet rewrites a number: export the column as text, "
                "or pass --exact-ids to keep it"
            )
        if whole := _WHOLE.fullmatch(text):
            self._note("ids like 7.0 are read as 7; --exact-ids keeps them")
            return whole[1]
        return text

    def number(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return None if (text := value.strip()) in _NO_VALUE else self._numbers.read(text)

    def time(self, value: Any) -> Any:
        if not isinstance(value, str):
            finer = isinstance(value, int | float) and value >= MILLISECONDS_FROM * 1000
            if not (finer or self._options.date_format):
                return value  # The contract says what a JSON number means.
            value = self.string(value)
        return None if (text := value.strip()) in _NO_VALUE else self._dates.read(text)

    def money(self, value: Any) -> Any:
        """An amount, with or without its currency."""
        if type(value) in (int, float):
            return value
        text = self.string(value).strip()
        return None if text in _NO_VALUE else self._numbers.read(_CURRENCY.sub("", text) or text)

    def price(self, value: Any) -> Any:
        with suppress(InvalidRecord):
            return self.money(value)
        return value  # such as `Free`

    def boolean(self, value: Any) -> bool | None:
        if (text := self.string(value).strip()) in _NO_VALUE:
            return None
        if (boolean := _BOOLEANS.get(text.lower())) is None:
            raise InvalidRecord(f"is {text!r:.60}, not true or false: correct it, or change --map")
        return boolean

    def stock(self, value: Any) -> bool | None:
        """Whether an item can be had, from a count or a word."""
        if counts := readings((text := self.string(value)).strip().lstrip("'")):
            return min(counts.values()) > 0
        if _IN_STOCK.fullmatch(word := normalized(text)):
            return True
        return False if word in _OUT_OF_STOCK else self.boolean(value)

    def is_listed(self, value: Any) -> bool | None:
        """Whether a shop shows a product. WooCommerce numbers its other states -1, 0 and 2."""
        if states := readings((text := self.string(value)).lstrip("'")):
            return 1 in states.values()
        return _STATUSES[word] if (word := normalized(text)) in _STATUSES else self.boolean(value)

    def word(self, value: Any) -> str | None:
        return None if (text := self.string(value)) in _NULLS else text

    def embedding(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            parts = re.findall(r"[^\s,;|[\]{}]+", self.word(value) or "")
            return list(map(float, parts)) or None
        except ValueError:
            raise InvalidRecord(f"is {value!r:.60}, not numbers such as [0.1, 0.2]") from None

    def attribute(self, sample: list[Any]) -> Convert:
        """A converter for a column of lists, booleans, numbers or words, as its sample is."""
        cells = {cell.strip() for cell in sample if isinstance(cell, str)} - _NO_VALUE
        convert: Convert = self.word
        if any("|" in cell or cell.startswith("[") for cell in cells):
            convert = self.list_of(self.string, sample)
        elif cells and {cell.lower() for cell in cells} <= {"true", "false"}:
            convert = self.boolean
        elif all(readings(cell) and not _CODE.match(cell) for cell in cells):
            convert = self.message_field
        return lambda cell: convert(cell) if isinstance(cell, str) and not self._verbatim else cell

    def label_text(self, value: Any) -> str | None:
        """An empty cell is a gap in the table, not something to learn from."""
        text = self.text(value)
        return text if text or self._verbatim else None

    def message_field(self, value: Any) -> Any:
        """A postcode or a phone number is not a quantity."""
        if self._verbatim or not isinstance(value, str):
            return value
        if (text := self.word(value)) is None:
            return None
        return self._numbers.read(text) if readings(text) and not _CODE.match(text) else text

    def object(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            return json_object(value.encode()) if value.strip() else None
        except InvalidRecord:
            raise InvalidRecord("is not a JSON object: correct it, or change --map") from None

    def list_of(self, convert: Convert, sample: list[Any]) -> Convert:
        """A converter for a column of lists, which finds its separator in a sample of cells."""
        joined = "".join(cell for cell in sample if isinstance(cell, str))
        separator = self._options.list_separator or _separator(joined)

        def read(value: Any) -> list[Any]:
            if isinstance(value, str):
                value = _split(value.strip(), separator)
            parts = value if isinstance(value, list) else [value]
            return [each for part in parts if part is not None and (each := convert(part))]

        return read


def _union(lists: list[list[str]]) -> list[str]:
    return list(dict.fromkeys(each for part in lists for each in part))


def _split(text: str, separator: str | None) -> list[Any]:
    if text.startswith("[") and text.endswith("]"):
        with suppress(msgspec.MsgspecError):
            return msgspec.json.decode(text, type=list[str | int | None])
        text = text[1:-1].strip()
        if text.startswith("{"):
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
