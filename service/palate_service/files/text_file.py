"""A path or standard input as lines of text that can be read more than once."""

import codecs
import io
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from xxhash import xxh3_128

from palate_service.errors import UserError
from palate_service.files.options import ReadOptions

Progress = Callable[[float], None]

SAMPLE_LINES = 1000
MAX_LINE = 1 << 24
_CHUNK = 1 << 18
_SAVE_AS_CSV = "save it as CSV"
_UNPACK = "compressed: unpack it with `{}`, or pipe it in and give - as the file"
_NOT_TEXT = {
    b"PK\x03\x04": f"a workbook (.xlsx, .ods) or a zip archive: {_SAVE_AS_CSV}, or unzip it",
    b"\xd0\xcf\x11\xe0": f"an Excel workbook (.xls): {_SAVE_AS_CSV}",
    b"PAR1\x15": f"a Parquet file: {_SAVE_AS_CSV}",
    b"SQLite format 3\0": f"an SQLite database: {_SAVE_AS_CSV}",
    b"%PDF-": "a PDF document: give a CSV, TSV or JSON Lines file",
    b"\x1f\x8b": _UNPACK.format("gunzip"),
    b"BZh91AY": _UNPACK.format("bunzip2"),
    b"\xfd7zXZ": _UNPACK.format("unxz"),
    b"\x28\xb5\x2f\xfd": _UNPACK.format("unzstd"),
}


class TextFile:
    """Checked from end to end when it is made, so that no import stops halfway on a bad byte."""

    def __init__(self, raw: BinaryIO, options: ReadOptions) -> None:
        self._raw = raw
        self._options = options
        self._encoding = _codec(options.encoding)
        self._size = raw.seek(0, io.SEEK_END)
        self._refuse_binary()
        self.has_quotes = False
        self.digest = self._check_and_hash()
        self.first_line = options.skip_lines + 1
        self.head = self._head()

    def lines(self, on_progress: Progress | None = None) -> Iterator[str]:
        """The lines from `first_line` on, whatever their ends. Use one such iterator at a time."""
        lines = chain.from_iterable(self._batches(on_progress))
        return islice(lines, self._options.skip_lines, None)

    def _batches(self, on_progress: Progress | None) -> Iterator[list[str]]:
        with open(self._raw.fileno(), encoding=self._encoding, closefd=False) as text:
            text.seek(0)
            while batch := text.readlines(_CHUNK):
                yield batch
                if on_progress:
                    on_progress(min(self._raw.tell() / self._size, 1))

    def _head(self) -> list[str]:
        head, size = [], 0
        for line in islice(self.lines(), SAMPLE_LINES):
            head.append(line)
            if (size := size + len(line)) > MAX_LINE:
                break
        if not any(map(str.strip, head)):
            raise UserError("it is empty")
        if "".join(head[:5]).count("\0") * 4 > sum(map(len, head[:5])):
            raise UserError("it is full of NUL bytes: if it is text, try --encoding utf-16-le")
        return head

    def _refuse_binary(self) -> None:
        self._raw.seek(0)
        start = self._raw.read(16)
        for signature, what in _NOT_TEXT.items():
            if start.startswith(signature):
                raise UserError(f"it is {what}")

    def _check_and_hash(self) -> str:
        digest, decoder = xxh3_128(), codecs.getincrementaldecoder(self._encoding)()
        line, unbroken = 1, 0
        self._raw.seek(0)
        try:
            while chunk := self._raw.read(_CHUNK):
                digest.update(chunk)
                text = decoder.decode(chunk)
                line += text.count("\n")
                self.has_quotes |= '"' in text
                unbroken = 0 if "\n" in text or "\r" in text else unbroken + len(text)
                if unbroken > MAX_LINE:
                    raise UserError(
                        f"line {line} is over {MAX_LINE >> 20} MB: put one record on each line "
                        "(`jq -c '.[]'` does so for a JSON array)"
                    )
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise UserError(
                f"line {line} is not {self._options.encoding}: name the file's encoding, such as "
                "--encoding cp1252 (Excel on Windows), latin-1 or utf-16"
            ) from None
        return digest.hexdigest()


@contextmanager
def open_text(path: str | Path, options: ReadOptions) -> Iterator[TextFile]:
    """Open a path, or standard input for `-`. A pipe is first copied to a temporary file."""
    with ExitStack() as stack:
        try:
            piped = str(path) == "-"
            raw = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb", 0))
            if piped or not raw.seekable():
                copy = stack.enter_context(TemporaryFile())
                shutil.copyfileobj(raw, copy)
                copy.flush()
                raw = stack.enter_context(open(copy.fileno(), "rb", 0, closefd=False))
            text = TextFile(raw, options)
        except OSError as error:
            raise UserError(f"it cannot be read: {error.strerror}") from None
        yield text


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)  # Unlike a look-up, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise UserError(f"--encoding {encoding!r} is unknown: try utf-8 or cp1252") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
