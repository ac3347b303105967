"""Lists with their titles, as CSV that is safe in a spreadsheet or as JSON Lines."""

import codecs
import csv
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

import msgspec

from palate.records import Recommendation
from palate_service.errors import UserError

ListKind = Literal["recommendations", "similar"]
Format = Literal["csv", "jsonl"]
Lists = Iterable[tuple[str, Sequence[Recommendation]]]
Titles = Mapping[str, str | None]

_COLUMNS = {
    "recommendations": "user_id rank item_id title score because because_item_id because_title",
    "similar": "item_id title rank similar_item_id similar_title score",
}
_SUFFIXES: dict[str, Format] = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
# Where the list separator is a semicolon, a spreadsheet starts cells inside ours too.
_FORMULA_START = re.compile(r"^(?=[\s\0]*[-=+@－＝＋＠])|(?<=[;\t\r\n])(?=\"*(?:[=+@]|-\S))")


def write_lists(
    path: str | Path, kind: ListKind, lists: Lists, titles: Titles, format: Format | None = None
) -> int:
    """Write each user's or item's list to a path, or `-` for standard output, and count them.

    The format follows the path's suffix unless it is given. A file appears only once it is whole.
    """
    to_stdout = str(path) == "-"
    suffix = Path(path).suffix.lower()
    if not (format := format or (_SUFFIXES.get(suffix) if suffix else "csv")):
        raise UserError(f"{path}: lists are written as CSV or JSON Lines: use .csv or .jsonl")
    write = _write_csv if format == "csv" else _write_json_lines
    if to_stdout:
        sys.stdout.flush()
        count = write(sys.stdout.buffer, kind, lists, titles)
        sys.stdout.buffer.flush()
        return count
    try:
        with _whole_or_nothing(Path(path)) as file:
            if format == "csv":
                file.write(codecs.BOM_UTF8)  # Without it, Excel does not read UTF-8.
            return write(file, kind, lists, titles)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}") from None


def _write_csv(file: BinaryIO, kind: ListKind, lists: Lists, titles: Titles) -> int:
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(_COLUMNS[kind].split())

    def titled(item_id: str | None) -> tuple[str, str]:
        return (_inert(item_id), _inert(titles.get(item_id) or "")) if item_id else ("", "")

    count = 0
    for owner, items in lists:
        count += 1
        start = titled(owner) if kind == "similar" else (_inert(owner),)
        for rank, item in enumerate(items, 1):
            row = [*start, rank, *titled(item.item_id), f"{item.score:.6g}"]
            if kind == "recommendations":
                because = item.because
                row += [because.kind, *titled(because.item_id)] if because else ["", "", ""]
            writer.writerow(row)
    return count


def _write_json_lines(file: BinaryIO, kind: ListKind, lists: Lists, titles: Titles) -> int:
    def titled(item_id: str) -> dict[str, Any]:
        return {"item_id": item_id, "title": titles.get(item_id)}

    count = 0
    for owner, items in lists:
        count += 1
        record: dict[str, Any] = titled(owner) if kind == "similar" else {"user_id": owner}
        record["items"] = [titled(item.item_id) | msgspec.to_builtins(item) for item in items]
        file.write(msgspec.json.encode(record) + b"\n")
    return count


def _inert(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet would see a formula begin."""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _FORMULA_START.sub("'", text)


@contextmanager
def _whole_or_nothing(path: Path) -> Iterator[BinaryIO]:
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
