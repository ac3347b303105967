"""Any supported file, turned into plain text by the library for its format.

A workbook or a Parquet file becomes a JSON array of cells on each line. A JSON array, an XML feed
or mail becomes a JSON object on each line. Either way, a line's number is that of its record.
"""

import bz2
import gzip
import lzma
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

import msgspec

from palate.mapping import encode_json
from palate_service.errors import UserError
from palate_service.files import mail
from palate_service.files.options import ReadOptions
from palate_service.files.text_file import CHUNK, TextFile, encoding_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_EXPANSION = 100
SMALL_BYTES = 256 << 20  # any file may expand to this

_encode_lines = msgspec.json.Encoder().encode_lines
_COMPRESSED: dict[bytes, tuple[str, Callable[[IO[bytes]], Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"\x28\xb5\x2f\xfd": ("zstd", zstd.open),
    b"BZh91AY": ("bzip2", bz2.open),
    b"\xfd7zXZ": ("xz", lzma.open),
}


@contextmanager
def open_text(name: str | Path, options: ReadOptions) -> Iterator[TextFile]:
    """Open a path, or standard input for `-`. Its content decides its format."""
    with ExitStack() as stack:

        def spooled(format: str, chunks: Iterable[bytes], limit: int = sys.maxsize) -> IO[bytes]:
            file = stack.enter_context(TemporaryFile())
            try:
                for chunk in chunks:
                    file.write(chunk)
                    _check_size(file.tell(), limit)
            except UserError:
                raise
            except Exception as error:  # Each library has its own, for each kind of damage.
                raise UserError(f"it cannot be read as {format}: {error}") from None
            file.seek(0)
            return file

        path, is_piped = Path(name), str(name) == "-"
        if not is_piped and (path.is_dir() or path.suffix.lower() == ".eml"):
            yield TextFile(spooled("mail", mail.mail_files(path)), options, "mail")
            return
        raw = sys.stdin.buffer if is_piped else stack.enter_context(path.open("rb"))
        file = spooled("a pipe", _chunks(raw)) if is_piped or not raw.seekable() else raw
        limit = max(SMALL_BYTES, MAX_EXPANSION * file.seek(0, 2))
        for signature, (format, decompressed) in _COMPRESSED.items():
            if _start(file).startswith(signature):
                file = spooled(format, _chunks(decompressed(file)), limit)
        if found := _conversion(file, options, limit):
            file = spooled(*found, limit)
        yield TextFile(file, options, found and found[0])


def _conversion(
    file: IO[bytes], options: ReadOptions, limit: int
) -> tuple[str, Iterator[bytes]] | None:
    start = _start(file)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "a workbook", _workbook(file, options.sheet, limit)
    if start.startswith(b"PAR1\x15"):
        return "Parquet", _parquet(file)
    if options.format in ("csv", "tsv") or options.delimiter:
        return None
    if re.match(rb"From \S* .*\n[!-9;-~]+:", start):
        return "mail", mail.mbox(file)
    encoding = encoding_of(start, options)
    text = start.decode(encoding, "ignore")
    if re.match(r"\s*\[\s*(\{|\]\s*\Z)", text):
        return "a JSON array", _json_array(file, encoding)
    return ("an XML feed", _xml_feed(file)) if re.match(r"\s*<(\?xml|rss|feed)\b", text) else None


def _workbook(file: IO[bytes], name: str | None, limit: int) -> Iterator[bytes]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if _start(file).startswith(b"PK"):
        # The library expands a sheet in memory, so its stated size must be small and true.
        with ZipFile(file) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()), limit)
            if archive.testzip() or not any(n.endswith(".xml") for n in archive.namelist()):
                raise UserError("it is a damaged workbook, or a zip archive: if so, unzip it")
        file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = (
        book.get_sheet_by_name(n, load_merged_cells=False) for n in names if name in (n, None)
    )
    filled = list(islice((sheet for sheet in sheets if sheet.height), 2))
    if len(filled) != 1:
        raise UserError(f"pass --sheet with the name of a sheet that has rows, from {names}")
    for row in filled[0].iter_rows(preserve_errors=True):
        yield encode_json([cell if type(cell) is str else _cell(cell) for cell in row]) + b"\n"


def _parquet(file: IO[bytes]) -> Iterator[bytes]:
    from pyarrow import types
    from pyarrow.parquet import ParquetFile

    def cells(column: Any) -> Any:
        exact = types.is_string, types.is_integer, types.is_float32, types.is_timestamp
        if any(is_type(column.type) for is_type in exact):
            return ["" if cell is None else cell for cell in column.cast("string").to_pylist()]
        return map(_cell, column.to_pylist(maps_as_pydicts="strict"))

    table = ParquetFile(file)
    yield _encode_lines([table.schema_arrow.names])
    for batch in table.iter_batches(1000, use_threads=False):
        yield _encode_lines(zip(*map(cells, batch.columns), strict=True))


def _cell(value: Any) -> str:
    """A typed value as a CSV file would have it."""
    if isinstance(value, float):
        # Past 15 digits a spreadsheet has rounded it, which the point gives away.
        is_whole = value.is_integer() and abs(value) < 1e15
        return str(int(value)) if is_whole else "" if value != value else repr(value)
    if isinstance(value, list | dict | bool):
        return encode_json(value).decode()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(getattr(value, "value", value))  # such as #REF!


def _json_array(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    for each in msgspec.json.decode(file.read().decode(encoding), type=list[msgspec.Raw]):
        yield bytes(each).translate(None, b"\r\n") + b"\n"


def _xml_feed(file: IO[bytes]) -> Iterator[bytes]:
    for _, element in iterparse(file):
        element.tag = element.tag.rpartition("}")[2]  # without its namespace
        if element.tag in ("item", "entry"):
            yield encode_json({child.tag: child.text for child in reversed(element)}) + b"\n"
            element.clear()


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(4096)
    file.seek(0)
    return start


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK), b"")


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise UserError(f"it expands to over {limit >> 20:,} MB: unpack it, or save it as CSV")
