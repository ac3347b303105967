"""Lists with their titles, as CSV that is safe in a spreadsheet or as JSON Lines."""

import codecs
import csv
import io
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Literal

import msgspec
from msgspec import Struct

from palate.records import Because, Recommendation
from palate_service.errors import UserError

ListKind = Literal["recommendations", "similar"]
Format = Literal["csv", "jsonl"]
Lists = Iterable[tuple[str, Sequence[Recommendation]]]
Titles = Mapping[str, str | None]
Encode = Callable[[str, Sequence[Recommendation]], bytes]  # one user's or item's list

_HEADERS = {
    "recommendations": "user_id,rank,item_id,title,score,because,because_item_id,because_title",
    "similar": "item_id,title,rank,similar_item_id,similar_title,score",
}
_SUFFIXES: dict[str, Format] = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
# Where the list separator is a semicolon, a spreadsheet starts cells inside ours too.
_FORMULA_START = re.compile(r"^(?=[\s\0]*[-=+@－＝＋＠])|(?<=[;\t\r\n])(?=\"*(?:[=+@]|-\S))")


def write_lists(
    path: str | Path,
    kind: ListKind,
    lists: Lists,
    titles: Titles,
    format: Format | None = None,
    include: Sequence[str] = (),
) -> int:
    """Write each user's or item's list to a path, or `-` for standard output, and count them.

    The format follows the path's suffix unless it is given. A file appears only once it is whole.
    `include` names the places' `fields` that get a column in CSV.
    """
    suffix = Path(path).suffix.lower()
    if not (format := format or (_SUFFIXES.get(suffix) if suffix else "csv")):
        raise UserError(f"{path}: lists are written as CSV or JSON Lines: use .csv or .jsonl")
    header = _HEADERS[kind].split(",")
    extra = [name for name in dict.fromkeys(include) if name != "title"]
    header += [f"fields.{name}" if name in header else name for name in extra]
    encode = _csv_encoder(kind, titles, extra) if format == "csv" else _json_encoder(kind, titles)

    def write(file: BinaryIO) -> int:
        if format == "csv":
            file.write(f"{_cells(*header)}\r\n".encode())
        count = 0
        for owner, items in lists:
            file.write(encode(owner, items))
            count += 1
        file.flush()
        return count

    if str(path) == "-":
        sys.stdout.flush()
        return write(sys.stdout.buffer)
    try:
        with _atomic_write(Path(path)) as file:
            if format == "csv":
                file.write(codecs.BOM_UTF8)  # Without it, Excel does not read UTF-8.
            return write(file)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}") from None


def _csv_encoder(kind: ListKind, titles: Titles, extra: list[str]) -> Encode:
    # An item is in many lists, and its cells are made once.
    @cache
    def titled(item_id: str | None) -> str:
        return _cells(item_id or "", titles.get(item_id or "") or "")

    def rest(item: Recommendation) -> str:
        cells = "" if kind == "similar" else ",,,"
        if cells and item.because:
            cells = f",{item.because.kind},{titled(item.because.item_id)}"
        values = [_cell((item.fields or {}).get(name)) for name in extra]
        return cells + _cells("", *values) if extra else cells

    def encode(owner: str, items: Sequence[Recommendation]) -> bytes:
        start = titled(owner) if kind == "similar" else _cells(owner)
        return "".join(
            f"{start},{rank},{titled(item.item_id)},{item.score:.6g}{rest(item)}\r\n"
            for rank, item in enumerate(items, 1)
        ).encode()

    return encode


class _TitledItem(Struct, omit_defaults=True, gc=False):
    item_id: str
    title: str | None
    score: float
    because: Because | None = None
    fields: dict[str, Any] | None = None


def _json_encoder(kind: ListKind, titles: Titles) -> Encode:
    def encode(owner: str, items: Sequence[Recommendation]) -> bytes:
        titled = [
            _TitledItem(x.item_id, titles.get(x.item_id), x.score, x.because, x.fields)
            for x in items
        ]
        if kind == "similar":
            line = {"item_id": owner, "title": titles.get(owner), "items": titled}
        else:
            line = {"user_id": owner, "items": titled}
        return msgspec.json.encode(line) + b"\n"

    return encode


def _cell(value: Any) -> str:
    """As `import` reads it."""
    if isinstance(value, list):
        return "|".join(map(_cell, value))
    return value or "" if isinstance(value, str | None) else msgspec.json.encode(value).decode()


def _cells(*texts: str) -> str:
    row = io.StringIO()
    csv.writer(row).writerow(map(_escape_formulas, texts))
    return row.getvalue().removesuffix("\r\n")


def _escape_formulas(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet would see a formula begin."""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _FORMULA_START.sub("'", text)


@contextmanager
def _atomic_write(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = path.with_name(f".palate-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
