"""Finding a table's delimiter and header, and splitting its lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec
from msgspec import Struct

from palate_service.errors import UserError
from palate_service.files.columns import Columns
from palate_service.files.names import normalized, usual_names
from palate_service.files.numbers_and_dates import readings
from palate_service.files.rows import BadRow
from palate_service.files.text_file import MAX_LINE, TextFile

Split = tuple[int, list[str]]  # the line on which a row starts, and its cells

_HEADER_WITHIN = 30
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")


class StrayQuote(BadRow, frozen=True):
    spans_lines: bool
    well_formed: bool = False


class Dialect(Struct, frozen=True):
    """With no delimiter, each line is a JSON array of cells."""

    delimiter: str
    quoted: bool = False
    spaced: bool = False

    def split(self, lines: Iterable[str], first_line: int) -> Iterator[Split | StrayQuote]:
        """Each row that is not blank."""
        if not (delimiter := self.delimiter):
            rows = enumerate(map(msgspec.json.decode, lines), first_line)
            yield from (row for row in rows if "".join(row[1]).strip())
            return
        if len(delimiter) > 1:  # The csv module takes one character.
            delimiter, lines = "\x1f", (line.replace(self.delimiter, "\x1f") for line in lines)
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

    def head(self, text: TextFile) -> list[Split]:
        return [row for row in self.split(text.head, text.first_line) if isinstance(row, tuple)]

    def stray_quotes(self, text: TextFile) -> Iterator[StrayQuote]:
        """Quotes that break the rules, and pairs that keep them but seem to enclose whole rows."""
        starts: set[str] = set()
        for row in self.split(text.lines(), text.first_line):
            if isinstance(row, StrayQuote):
                yield row
                continue
            line, cells = row
            if "\n" in "".join(cells) and (count := self._swallowed(cells, starts)):
                reason = f"{_stray_quote(line, line + count)}, or standard if it is right"
                yield StrayQuote(line, reason, spans_lines=True, well_formed=True)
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


def find_dialect(text: TextFile, columns: Columns) -> Dialect:
    """The dialect that finds the most known names or, failing that, the most even rows."""
    options = columns.options
    given = options.delimiter or ("\t" if options.format == "tsv" else "")
    if {*given} & {'"', "\n", "\r"}:
        raise UserError("--delimiter cannot hold a quote or a line end")

    def dialect(delimiter: str) -> Dialect:
        lines = [line for line in text.head[:_HEADER_WITHIN] if delimiter in line]
        return Dialect(
            delimiter, options.quoting != "none", all(f"{delimiter} " in x for x in lines)
        )

    def score(dialect: Dialect) -> tuple[int, bool, int]:
        rows = dialect.head(text)
        known, start = (0, 0) if options.no_header else _best_named(rows, columns)
        if known:
            # Under a lone column name, a row that splits has commas in its text and no more.
            return known, len(rows[start][1]) > 1, 0
        width, count = usual_width(rows)
        return 0, width > 1 and count * 2 > len(rows), count

    delimiters = ["\t" if given in ("tab", "\\t") else given] if given else [*"\t,;", "::", "|"]
    return max(map(dialect, delimiters), key=score)


def find_header(rows: list[Split], columns: Columns) -> tuple[Split | None, list[Split]]:
    """The header, if there is one, and the rows below it."""
    if columns.options.no_header:
        return None, rows
    note, (score, start) = columns.mapping.note, _best_named(rows, columns)
    # One known name proves little: a first row of data may well start with `spam`.
    if not score or (score == 1 and _is_data(rows[start][1], rows[start + 1 :])):
        width = min(usual_width(rows)[0], 2)
        start = next((n for n, (_, cells) in enumerate(rows) if _filled(cells) >= width), 0)
        if _is_data(rows[start][1], rows[start + 1 :]):
            note("the first row looks like data, so there is no header")
            return None, rows
        note(f"line {rows[start][0]} is taken as the header; if not, pass --no-header")
    if start:
        note(f"skipped what is above the header on line {rows[start][0]}")
    return rows[start], rows[start + 1 :]


def usual_width(rows: list[Split]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(cells) for _, cells in rows)
    return max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))


def _best_named(rows: list[Split], columns: Columns) -> tuple[int, int]:
    """A score for the names in the likeliest header, and its place among the rows."""
    known = set(chain(*usual_names(columns.kind).values()))
    given = {normalized(c) for c in chain(*columns.flags.values()) if not c.isdecimal()} - {""}
    best, fullest = (0, 0), 0
    for place, (_, cells) in enumerate(rows[:_HEADER_WITHIN]):
        names = {normalized(cell) for cell in cells if len(cell) < 500}
        score = len(names & known) + 2 * len(names & given)
        # One known word below a row as full as its own is a value, not a name.
        if score > best[0] and (score > 1 or _filled(cells) > fullest):
            best = score, place
        fullest = max(fullest, _filled(cells))
    return best


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_data(first: list[str], below: list[Split]) -> bool:
    """Names are not numbers, dates or sentences, and do not come again in their own column."""
    for index, cell in enumerate(first):
        if readings(cell.strip()) or _DATE.match(cell) or len(cell.split()) > 5:
            return True
        if cell and any(row[index : index + 1] == [cell] and row != first for _, row in below):
            return True
    return False


def _stray_quote(line: int, last: int) -> str:
    what = f"runs on to line {last}" if last > line else "does not end with its cell"
    return f"a quote {what}: correct it, or pass --quoting none if quotes are plain text"
