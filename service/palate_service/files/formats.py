"""Any supported file, turned into plain text by the library for its format.

A workbook or a Parquet file becomes a JSON array of cells on each line. A JSON array, an XML feed
or mail becomes a JSON object on each line. Either way, a line's number is that of its record.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from palate.inputs.mapping import encode_json
from palate_service.errors import UserError
from palate_service.files.options import ReadOptions
from palate_service.files.rows import batched
from palate_service.files.text_file import CHUNK, TextFile, encoding_of, start_of

MAX_EXPANSION = 100
SMALL_BYTES = 256 << 20  # any file may expand to this
MAX_MAIL_BYTES = 900_000

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_MODULES = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": _ZSTD, b"BZh91AY": "bz2", b"\xfd7zXZ": "lzma"}


def open_text(name: str | Path, options: ReadOptions, stack: ExitStack) -> TextFile:
    """Open a path, or standard input for `-`, until `stack` closes. Content decides the format."""

    def spooled(format: str, chunks: Iterable[bytes], limit: int = sys.maxsize) -> IO[bytes]:
        file = stack.enter_context(TemporaryFile())  # noqa: SIM115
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
        return TextFile(spooled("mail", _lines(_mail_files(path))), options, "mail")
    raw = sys.stdin.buffer if is_piped else stack.enter_context(path.open("rb"))
    file = spooled("a pipe", _chunks(raw)) if is_piped or not raw.seekable() else raw
    limit = max(SMALL_BYTES, MAX_EXPANSION * file.seek(0, 2))
    for signature, module in _MODULES.items():
        if start_of(file).startswith(signature):
            file = spooled(module.split(".")[-1], _chunks(import_module(module).open(file)), limit)
    if found := _conversion(file, options, limit):
        file = spooled(found[0], _lines(found[1]), limit)
    return TextFile(file, options, found and found[0])


def _conversion(file: IO[bytes], options: ReadOptions, limit: int) -> tuple[str, Any] | None:
    """The name of a format that is not lines of text, and its rows."""
    start = start_of(file)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "a workbook", _workbook(file, options.sheet, limit)
    if start.startswith(b"PAR1\x15"):
        return "Parquet", _parquet(file)
    if options.format in ("csv", "tsv") or options.delimiter:
        return None
    if re.match(rb"From \S* .*\n[!-9;-~]+:", start):
        return "mail", _mbox(file)
    text = start.decode(encoding := encoding_of(start, options), "ignore")
    if re.match(r"\s*\[\s*(\{|\]\s*\Z)", text):
        return "a JSON array", _json_array(file, encoding)
    return ("an XML feed", _xml_feed(file)) if re.match(r"\s*<(\?xml|rss|feed)\b", text) else None


def _workbook(file: IO[bytes], name: str | None, limit: int) -> Iterator[list[str]]:
    from zipfile import ZipFile

    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if start_of(file).startswith(b"PK"):
        # The library expands a sheet in memory, so its stated size must be small and true.
        with ZipFile(file) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()), limit)
            if archive.testzip() or not any(n.endswith(".xml") for n in archive.namelist()):
                raise UserError("it is a damaged workbook, or a zip archive: if so, unzip it")
        file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    sheets = (load(each) for each in names if name in (each, None))
    if len(filled := list(islice((sheet for sheet in sheets if sheet.height), 2))) != 1:
        raise UserError(f"pass --sheet with the name of a sheet that has rows, from {names}")
    for row in filled[0].iter_rows(preserve_errors=True):
        yield [cell if type(cell) is str else _cell(cell) for cell in row]


def _parquet(file: IO[bytes]) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    def cells(column: Any) -> Any:
        if re.match(r"(large_)?string$|u?int\d|float$|timestamp", str(column.type)):
            return ["" if cell is None else cell for cell in column.cast("string").to_pylist()]
        return map(_cell, column.to_pylist(maps_as_pydicts="strict"))

    yield (table := ParquetFile(file)).schema_arrow.names
    for batch in table.iter_batches(1000, use_threads=False):
        yield from zip(*map(cells, batch.columns), strict=True)


def _cell(value: Any) -> str:
    """A typed value as a CSV file would have it."""
    if isinstance(value, float):
        # Past 15 digits a spreadsheet has rounded it, which the point gives away.
        is_whole = value.is_integer() and abs(value) < 1e15
        return str(int(value)) if is_whole else "" if value != value else repr(value)
    if isinstance(value, (list, dict, bool)):
        return encode_json(value).decode()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(getattr(value, "value", value))  # such as #REF!


def _json_array(file: IO[bytes], encoding: str) -> Iterator[msgspec.Raw]:
    on_one_line = file.read().decode(encoding).replace("\n", " ").replace("\r", " ")
    yield from msgspec.json.decode(on_one_line, type=list[msgspec.Raw])


def _xml_feed(file: IO[bytes]) -> Iterator[dict[str, str | None]]:
    from xml.etree.ElementTree import iterparse

    for _, element in iterparse(file):
        element.tag = element.tag.rpartition("}")[2]  # without its namespace
        if element.tag in ("item", "entry"):
            yield {child.tag: child.text for child in reversed(element)}
            element.clear()


def _mbox(file: IO[bytes]) -> Iterator[dict[str, Any]]:
    from mailbox import mbox

    # The library takes only a path, and an unpacked file has no name.
    with closing(mbox(f"/dev/fd/{file.fileno()}", create=False)) as box:
        yield from _mails(map(box.get_bytes, box.iterkeys()))


def _mail_files(path: Path) -> Iterator[dict[str, Any]]:
    """Subfolders are left out, since they are other mailboxes, such as Junk or Sent."""
    paths = [*path.glob("cur/[!.]*"), *path.glob("new/[!.]*"), *path.glob("[!.]*.[eE][mM][lL]")]
    if not paths and path.is_dir():
        raise UserError("a folder must hold .eml files, or be a Maildir with mail in cur or new")
    return _mails(map(Path.read_bytes, sorted(paths) or [path]))


def _mails(mails: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    from palate.classify.features.mail import mail_identity, slimmed_mail

    for raw in filter(bytes.strip, mails):
        name, seconds = mail_identity(raw)
        yield {  # A sender's ill-formed id or date must not keep a mail from being learned.
            "message_id": name if name and "@" in name and len(name.encode()) < 250 else None,
            "text": slimmed_mail(raw.replace(b"\r\n", b"\n").rstrip(), MAX_MAIL_BYTES),
            "format": "email",
            "timestamp": seconds if seconds and 0 < seconds < 1e10 else None,
        }


def _lines(rows: Iterable[Any]) -> Iterator[bytes]:
    return map(msgspec.json.Encoder().encode_lines, batched(rows, 50))


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK), b"")


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise UserError(f"it expands to over {limit >> 20:,} MB: unpack it, or save it as CSV")
