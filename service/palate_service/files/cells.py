"""From a cell, or a JSON value, to the value of a field. None stands for no value."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from html import unescape
from typing import Any
from unicodedata import normalize

import msgspec

from palate.mapping import FIELD_PREFIX, encode_json, json_object
from palate.records import InvalidRecord
from palate.times import MILLISECONDS_FROM
from palate_service.errors import UserError
from palate_service.files.numbers_and_dates import Dates, Numbers, readings
from palate_service.files.options import Kind, ReadOptions
from palate_service.files.rows import add_note

Convert = Callable[[Any], Any]

_IDS = (
    "group_id",
    "basket_id",
    "from_user_id",
    "item_id",
    "user_id",
    "event_id",
    "message_id",
    "label",
)
_TIMES = ("timestamp", "published_at", "expires_at")
_NULLS = {"", "NULL", "null", "\\N", "NaN", "#N/A"}
_NO_VALUE = _NULLS | {"nan", "NaT", "None", "NA", "N/A", "n/a"}
_NO_TAG = _NULLS | {"(no genres listed)"}
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "in stock"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "out of stock"), False),
}
_WHOLE = re.compile(r"(-?\d{1,15})[.,]0+")
_DAMAGED = re.compile(
    r"-?(\d([.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+|\d{16,}[.,]0+"  # rounded
    r"|[1-9]\d{0,2}(([,\u00a0\u202f]\d{3})+|(\.\d{3}){1,2})([.,]0+)?)"  # grouped in thousands
    r"|#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|#+)"
)
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_CODE = re.compile(r"\+|0\d|\d{16}")

# No pattern scans past the next `<` and then fails, so that broken HTML still takes linear time.
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1\s*>|\Z)", re.I | re.S)
_TAG = re.compile(r"""<[/!?]?([a-z][\w:-]*+)(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>""", re.I)
_INLINE = {"a", "abbr", "b", "code", "em", "font", "i", "mark", "small", "span", "strong", "u"}


class Cells:
    """Converts one file's values. With `verbatim`, for JSON, text and ids stay as written."""

    def __init__(self, options: ReadOptions, notes: list[str], *, verbatim: bool) -> None:
        self._options = options
        self._notes = notes
        self._verbatim = verbatim
        self._numbers = Numbers(options)
        self._dates = Dates(options, self._numbers)

    def converter(self, kind: Kind, field: str, samples: list[list[Any]]) -> Convert:
        """Given a sample of each of the field's columns. For several, it takes a tuple of cells."""
        if field in ("tags", "links", "labels"):
            part = self.string if field == "tags" else self.id
            lists = [self.list_of(part, sample) for sample in samples]
            return lists[0] if len(lists) == 1 else _combined(lists, _union)
        converters: dict[str, Convert] = {
            **dict.fromkeys((*_IDS, "import_id"), self.id),
            **dict.fromkeys(_TIMES, self.time),
            **dict.fromkeys(("type", "model", "format"), self.string),
            **dict.fromkeys(("rating", "dwell_seconds", "value"), self.number),
            **dict.fromkeys(("fields", "filters", "attributes", "embedding"), self.object),
            "title": self.text,
            "text": self.label_text if kind == "labels" else self.text,
            **dict.fromkeys(("available", "sandbox"), self.boolean),
        }
        convert = self.message_field if field.startswith(FIELD_PREFIX) else converters[field]
        if (count := len(samples)) == 1:
            return convert
        if field in _TIMES:
            return _combined([self.string] * count, lambda parts: convert(" ".join(parts)))
        if field in _IDS:
            return _combined([convert] * count, ":".join)
        if field in ("title", "text"):
            return _combined([convert] * count, " ".join)
        if field.startswith(FIELD_PREFIX):
            return _combined([convert] * count, list)
        raise UserError(f"`{field}` takes one column, but --map gives it {count}")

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
            add_note(self._notes, "ids like 7.0 are read as 7; --exact-ids keeps them")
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

    def boolean(self, value: Any) -> bool | None:
        if (text := self.string(value).strip()) in _NO_VALUE:
            return None
        if (boolean := _BOOLEANS.get(text.lower().replace("_", " "))) is None:
            raise InvalidRecord(f"is {text!r:.60}, not true or false: correct it, or change --map")
        return boolean

    def label_text(self, value: Any) -> str | None:
        """An empty cell is a gap in the table, not something to learn from."""
        text = self.text(value)
        return text if text or self._verbatim else None

    def message_field(self, value: Any) -> Any:
        """A postcode or a phone number is not a quantity."""
        if self._verbatim:
            return value
        if (text := self.string(value)) in _NULLS:
            return None
        return self._numbers.read(text) if readings(text) and not _CODE.match(text) else text

    def object(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            return json_object(value.encode()) if value.strip() else None
        except InvalidRecord:
            raise InvalidRecord("is not a JSON object: use --map fields.NAME=COLUMN") from None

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


def _combined(converters: list[Convert], combine: Convert) -> Convert:
    def convert(values: Sequence[Any]) -> Any:
        pairs = zip(converters, values, strict=True)
        parts = [convert(value) for convert, value in pairs if value is not None]
        parts = [part for part in parts if part is not None and part != ""]
        return combine(parts) if parts else None

    return convert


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
    """Drop tags, scripts and styles, and decode entities.

    >>> strip_html("<p>Fish &amp; <b>ch</b>ips</p><p>2 < 3</p><script>go()</script>")
    'Fish & chips 2 < 3'
    """
    text = _TAG.sub(lambda tag: "" if tag[1].lower() in _INLINE else " ", _HIDDEN.sub(" ", html))
    with suppress(ValueError):  # An entity with thousands of digits is more than `int` takes.
        text = unescape(text)
    return " ".join(text.split())
