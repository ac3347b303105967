"""Splitting lines into cells, without letting a stray quote swallow rows."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from palate_service.files.text_file import MAX_LINE

Split = tuple[int, list[str]]

_UNIT_SEPARATOR = "\x1f"


class StrayQuote(Struct, frozen=True):
    line: int
    reason: str
    spans_lines: bool
    lawful: bool = False


class Dialect(Struct, frozen=True):
    delimiter: str
    quoted: bool = True
    spaced: bool = False

    def __str__(self) -> str:
        names = {",": "CSV", "\t": "TSV"}
        return names.get(self.delimiter, f"cells separated by {self.delimiter!r}")

    def split(self, lines: Iterable[str], first_line: int) -> Iterator[Split | StrayQuote]:
        """Each row that is not blank, with the line on which it starts."""
        delimiter = self.delimiter
        if len(delimiter) > 1:
            lines = (line.replace(self.delimiter, _UNIT_SEPARATOR) for line in lines)
            delimiter = _UNIT_SEPARATOR
        csv.field_size_limit(MAX_LINE)
        reader = csv.reader(
            lines,
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=True,
        )
        line = first_line
        while True:
            try:
                for cells in reader:
                    if cells and (cells[0].strip() or "".join(cells).strip()):
                        yield line, cells
                    line = first_line + reader.line_num
                return
            except csv.Error:
                last = first_line + reader.line_num - 1
                yield StrayQuote(line, _stray_quote(line, last), spans_lines=last > line)
                line = last + 1

    def stray_quotes(self, lines: Iterable[str], first_line: int) -> Iterator[StrayQuote]:
        """Quotes that break the rules, and pairs that keep them but seem to enclose whole rows."""
        starts: set[str] = set()
        for row in self.split(lines, first_line):
            if isinstance(row, StrayQuote):
                yield row
            else:
                line, cells = row
                if "\n" in "".join(cells) and (count := self._swallowed(cells, starts)):
                    reason = f"{_stray_quote(line, line + count)}, or standard if it is right"
                    yield StrayQuote(line, reason, spans_lines=True, lawful=True)
                if len(starts) < 1000:
                    starts.add(cells[0][:100])

    def _swallowed(self, cells: list[str], starts: set[str]) -> int:
        first, *inner = self.delimiter.join(cells).split("\n")
        rows = [line.split(self.delimiter) for line in inner if line]
        first_is_whole = first.count(self.delimiter) + 1 >= len(cells) > 1
        if not (first_is_whole and rows) or any(len(row) != len(cells) for row in rows):
            return 0
        numbered = cells[0].isdigit()
        familiar = all(row[0] in starts or (numbered and row[0].isdigit()) for row in rows)
        # Prose has commas too, but puts a space after them.
        tight = not any(row[1].startswith(" ") or not row[1] for row in rows)
        return len(inner) if familiar or tight else 0


def usual_width(rows: list[Split]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(cells) for _, cells in rows)
    return max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))


def _stray_quote(line: int, last: int) -> str:
    what = f"runs on to line {last}" if last > line else "does not end with its cell"
    return f"a quote {what}: correct it, or pass --quoting none if quotes are plain text"
