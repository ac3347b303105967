"""Lists with their titles, as CSV that is safe in a spreadsheet or as JSON Lines."""

import csv
import re
import shutil
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from io import StringIO
from os import fsync
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, Literal

from msgspec import to_builtins

from palate.inputs.mapping import encode_json
from palate.records import Recommendation
from palate_service.errors import UserError

ListKind = Literal["recommendations", "similar"]

_HEADERS = {
    "recommendations": "user_id,rank,item_id,title,score,because,because_item_id,because_title",
    "similar": "item_id,title,rank,similar_item_id,similar_title,score",
}
_SUFFIXES = {"": "csv", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
# Where the list separator is a semicolon, a spreadsheet starts cells inside ours too.
_FORMULA_START = re.compile(r"^(?=[\s\0]*[-=+@－＝＋＠])|(?<=[;\t\r\n])(?=\"*(?:[=+@]|-\S))")


def write_lists(
    path: str | Path,
    kind: ListKind,
    lists: Iterable[tuple[str, Sequence[Recommendation]]],
    titles: Mapping[Any, str | None],
    format: str | None = None,
    include: Sequence[str] = (),
) -> int:
    """Write each user's or item's list to a path, or `-` for standard output, and count them.

    The format follows the path's suffix unless it is given. A file appears only once it is whole.
    `include` names the places' `fields` that get a column in CSV.
    """
    if not (format := format or _SUFFIXES.get(Path(path).suffix.lower())):
        raise UserError(f"{path}: lists are written as CSV or JSON Lines: use .csv or .jsonl")
    header, count = _HEADERS[kind].split(","), 0
    extra = [name for name in dict.fromkeys(include) if name != "title"]

    def cells(item: Recommendation) -> list[str]:
        row = [_safe(item.item_id), _safe(titles.get(item.item_id)), f"{item.score:.6g}"]
        if kind == "recommendations":
            why, cause = (item.because.kind, item.because.item_id) if item.because else ("", None)
            row += why, _safe(cause), _safe(titles.get(cause))
        return row + [_cell((item.fields or {}).get(name)) for name in extra] if extra else row

    with nullcontext(sys.stdout.buffer) if path == "-" else _atomic_write(Path(path)) as file:
        if format == "csv":
            file.write(b"" if path == "-" else BOM_UTF8)  # Without it, Excel does not read UTF-8.
            file.write(_csv([header + [_safe(f"fields.{x}" if x in header else x) for x in extra]]))
        for owner, items in lists:
            start = {header[0]: owner} | ({"title": titles.get(owner)} if kind == "similar" else {})
            if format == "csv":
                first = list(map(_safe, start.values()))
                file.write(_csv([*first, rank, *cells(x)] for rank, x in enumerate(items, 1)))
            else:
                places = [x | {"title": titles.get(x["item_id"])} for x in to_builtins(list(items))]
                file.write(encode_json(start | {"items": places}) + b"\n")
            count += 1
        file.flush()
    return count


def _csv(rows: Iterable[list[Any]]) -> bytes:
    csv.writer(text := StringIO()).writerows(rows)
    return text.getvalue().encode()


def _cell(value: Any) -> str:
    """As `import` reads it."""
    parts = value if isinstance(value, list) else [] if value is None else [value]
    return _safe("|".join(x if isinstance(x, str) else encode_json(x).decode() for x in parts))


@lru_cache(maxsize=1 << 17)  # An item is in many lists.
def _safe(text: str | None) -> str:
    """Put an apostrophe wherever a spreadsheet would see a formula begin."""
    text = text or ""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _FORMULA_START.sub("'", text)


@contextmanager
def _atomic_write(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
            with path.open("wb") as file:
                yield file
            return
        with TemporaryDirectory(prefix=".palate-", dir=path.resolve().parent) as folder:
            with (draft := Path(folder, "draft")).open("wb") as file:
                yield file
                fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path.resolve())
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}") from None
