"""A file as lines of text that can be read more than once."""

import codecs
from collections.abc import Callable, Iterator
from io import TextIOWrapper
from itertools import chain, islice
from typing import IO

from xxhash import xxh3_128

from palate_service.errors import UserError
from palate_service.files.options import ReadOptions

Progress = Callable[[float], None]

SAMPLE_LINES = 1000
MAX_LINE = 1 << 24
CHUNK = 1 << 18
_START_BYTES, _START_LINES = 1 << 15, 5  # what a log still begins with when it has grown


class TextFile:
    """Checked from end to end when it is made, so that no import stops halfway on a bad byte."""

    def __init__(self, raw: IO[bytes], options: ReadOptions, converted_from: str | None) -> None:
        self.converted_from, self.first_line = converted_from, options.skip_lines + 1
        encoding = "utf-8" if converted_from else encoding_of(start_of(raw), options)
        start = raw.read(_START_BYTES).splitlines()[:_START_LINES]
        self.start_digest = xxh3_128(b"\n".join(start)).hexdigest()
        self.digest, self.size = _checked_digest(raw, encoding), raw.tell()
        self._text = TextIOWrapper(raw, encoding)
        self.head, size = [], 0
        for line in islice(self.lines(), SAMPLE_LINES):
            self.head.append(line)
            if (size := size + len(line)) > MAX_LINE:
                break
        if not any(map(str.strip, self.head)):
            raise UserError("it is empty")
        if "".join(self.head[:5]).count("\0") * 4 > sum(map(len, self.head[:5])):
            raise UserError("it is full of NUL bytes: if it is text, try --encoding utf-16-le")

    def lines(self, on_progress: Progress = lambda done: None) -> Iterator[str]:
        """The lines from `first_line` on, whatever their ends. Use one such iterator at a time."""
        return islice(chain.from_iterable(self.blocks(on_progress)), self.first_line - 1, None)

    def blocks(self, on_progress: Progress = lambda done: None) -> Iterator[list[str]]:
        self._text.seek(0)
        while lines := self._text.readlines(CHUNK):
            yield lines
            on_progress(self._text.buffer.tell() / self.size)


def start_of(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(4096)
    file.seek(0)
    return start


def encoding_of(start: bytes, options: ReadOptions) -> str:
    try:
        "".encode(options.encoding)  # Unlike a look-up, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise UserError(f"--encoding {options.encoding!r} is unknown: try cp1252") from None
    if codecs.lookup(options.encoding).name != "utf-8":
        return options.encoding
    return "utf-16" if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"


def _checked_digest(raw: IO[bytes], encoding: str) -> str:
    digest, decoder, line, unbroken = xxh3_128(), codecs.getincrementaldecoder(encoding)(), 1, 0
    raw.seek(0)
    try:
        while chunk := raw.read(CHUNK):
            digest.update(chunk)
            line += (text := decoder.decode(chunk)).count("\n")
            unbroken = 0 if "\n" in text or "\r" in text else unbroken + len(text)
            if unbroken > MAX_LINE:
                raise UserError(f"line {line} is over {MAX_LINE >> 20} MB")
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise UserError(
            f"line {line} is not {encoding.removesuffix('-sig')}: if the file is text, "
            "name its encoding, such as --encoding cp1252 (Excel on Windows) or latin-1"
        ) from None
    return digest.hexdigest()
