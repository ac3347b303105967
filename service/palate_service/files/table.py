"""A CSV file, a sheet or a Parquet file as rows of cells under named columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, count
from operator import itemgetter
from typing import NamedTuple

import msgspec

from palate_service.errors import UserError
from palate_service.files.columns import Columns
from palate_service.files.names import normalized, usual_names
from palate_service.files.numbers_and_dates import readings
from palate_service.files.rows import BadRow, Row, Rows
from palate_service.files.text_file import MAX_LINE, Progress, TextFile

_HEADER_WITHIN = 30
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_TOTALS = {"Total", "TOTAL", "Totals", "Total:", "Grand Total", "Grand total", "Sum"}
_QUOTE_HINT = "correct it, or pass --quoting none if quotes are plain text"


class RunOn(BadRow):
    """A quote that takes in the lines below it."""


class Dialect(NamedTuple):
    delimiter: str  # with none, each line is a JSON array of cells
    quoted: bool = False
    spaced: bool = False

    def split(self, lines: Iterable[str], first_line: int) -> Rows:
        if not (delimiter := self.delimiter):
            yield from map(Row, count(first_line), map(msgspec.json.decode, lines))
            return
        if len(delimiter) > 1:  # The csv module takes one character.
            delimiter, lines = "\x1f", (line.replace(self.delimiter, "\x1f") for line in lines)
        csv.field_size_limit(MAX_LINE)
        quote, line = '"' if self.quoted else None, first_line
        reader = csv.reader(
            lines, delimiter=delimiter, quotechar=quote, skipinitialspace=self.spaced, strict=True
        )
        while True:
            try:
                for cells in reader:
                    yield Row(line, cells)
                    line = first_line + reader.line_num
                return
            except csv.Error:
                if (last := first_line + reader.line_num - 1) > line:
                    yield RunOn(line, f"a quote runs on to line {last}: {_QUOTE_HINT}")
                else:
                    yield BadRow(line, f"a quote does not end with its cell: {_QUOTE_HINT}")
                line = last + 1

    def head(self, text: TextFile) -> list[Row]:
        rows = self.split(text.head, text.first_line)
        return [row for row in rows if isinstance(row, Row) and _filled(row.record)]

    def stray_quotes(self, text: TextFile, is_trusted: bool) -> Iterable[BadRow]:
        """Quotes that break the rules, and pairs that keep them but seem to enclose whole rows."""
        if all(self._quotes_are_plain("".join(lines)) for lines in text.blocks()):
            return  # This is several times quicker than splitting every row.
        starts = {row.record[0] for row in self.head(text)}
        for row in self.split(text.lines(), text.first_line):
            if isinstance(row, BadRow):
                yield row
            elif not is_trusted and (lines := self._enclosed_rows(row.record, starts)):
                reason = f"a quote runs on to line {row.line + lines}: {_QUOTE_HINT}"
                yield RunOn(row.line, f"{reason}, or standard if it is right")

    def _quotes_are_plain(self, text: str) -> bool:
        """Whether each pair of quotes encloses a whole cell, on one line."""
        parts = text.split('"')
        beside = {part[-1:] for part in parts[:-1:2]} | {part[:1] for part in parts[2::2]}
        on_one_line = len(parts) % 2 == 1 and "\n" not in "".join(parts[1::2])
        return on_one_line and beside <= {"", "\n", self.delimiter}

    def _enclosed_rows(self, cells: list[str], starts: set[str]) -> int:
        first, *inner = self.delimiter.join(cells).split("\n")
        rows = [line.split(self.delimiter) for line in inner if line]
        first_is_whole = rows and first.count(self.delimiter) + 1 >= len(cells) > 1
        if not first_is_whole or any(len(row) != len(cells) for row in rows):
            return 0
        familiar = all(row[0] in starts or (cells[0] + row[0]).isdigit() for row in rows)
        # Prose has commas too, but puts a space after them.
        tight = not any(row[1].startswith(" ") or not row[1] for row in rows)
        return len(inner) if familiar or tight else 0


class Table:
    passes_through, unseen_fields, parsed = False, (), list  # as in `JsonLines`

    def __init__(self, text: TextFile, columns: Columns) -> None:
        self._text, self._note = text, columns.mapping.note
        self._dialect = Dialect("") if text.converted_from else _find_dialect(text, columns)
        delimiter = self._dialect.delimiter
        format = {",": "CSV", "\t": "TSV"}.get(delimiter, f"cells separated by {delimiter!r}")
        columns.mapping.format = text.converted_from or format
        if not (head := self._dialect.head(text)):
            raise UserError("no row can be read: check --delimiter and --quoting")
        self._header, body = _find_header(head, columns)
        header, (usual, rows_with_it) = self._header.record, _usual_width(body)
        names = columns.names = [name.strip() for name in header] or [""] * usual
        self.getters = [itemgetter(index) for index in range(len(names))]
        padded = [row.record + [""] * (len(names) - len(row.record)) for row in body]
        columns.choose(padded)
        if is_message := columns.kind in ("labels", "messages"):
            columns.choose_by_content(padded)
        columns.check()

        named = [n for n, name in enumerate(names) if name or not header]
        self._width = max(chain(named, *columns.of.values())) + 1
        self._padded_width = max(len(names), usual if rows_with_it > 1 else 0)
        # Only in a message is it clear which cell the extra ones broke away from.
        self._rejoins_text = is_message and self._width - 1 in columns.of.get("text", ())
        self.sample = [row for row in map(self._fit, body) if isinstance(row, Row)]

    def rows(self, on_progress: Progress) -> Rows:
        width, (header_line, header) = self._width, msgspec.structs.astuple(self._header)
        last_name = header[width - 1] if header else None
        for row in self._dialect.split(self._text.lines(on_progress), self._text.first_line):
            if row.line <= header_line:
                continue
            if isinstance(row, BadRow) or (
                len(cells := row.record) == width
                and cells[-1] != last_name
                and cells[0].strip()
                and cells[0] not in _TOTALS
            ):
                yield row
            elif _filled(cells) and (fitted := self._fit(row)):
                yield fitted

    def _fit(self, row: Row) -> Row | BadRow | None:
        """A row cut to the table's width. None for the header, which joined files repeat."""
        cells, width, delimiter = row.record, self._width, self._dialect.delimiter or ","
        if [cells[0].lstrip("\ufeff"), *cells[1:]] == self._header.record:
            self._note("the header is repeated further down, and skipped there")
            return None
        if cells[0] in _TOTALS and all(not x or readings(x) for x in map(str.strip, cells[1:])):
            return BadRow(row.line, "this is a row of totals, not a record: remove it")
        # A row longer than the rest has shifted cells, even if its last is empty.
        if self._rejoins_text or len(cells) <= self._padded_width:
            cells = cells[: max(width, *(n for n, cell in enumerate(cells, 1) if cell.strip()))]
        if len(cells) > width and self._rejoins_text:
            self._note("some text runs on into unnamed columns, and is joined back")
            cells = [*cells[: width - 1], delimiter.join(cells[width - 1 :])]
        if len(cells) != width:
            return BadRow(
                row.line,
                f"the table has {width} columns but this row, starting {cells[0]!r:.30}, has "
                f"{len(cells)}: look for a missing cell or an unquoted {delimiter!r}",
            )
        return Row(row.line, cells)


def _find_dialect(text: TextFile, columns: Columns) -> Dialect:
    """The dialect that finds the most known names or, failing that, the most even rows."""
    options = columns.options
    given = options.delimiter or ("\t" if options.format == "tsv" else "")
    if {*given} & {'"', "\n", "\r"}:
        raise UserError("--delimiter cannot hold a quote or a line end")

    def dialect(delimiter: str) -> Dialect:
        spaced = all(f"{delimiter} " in x for x in text.head[:_HEADER_WITHIN] if delimiter in x)
        return Dialect(delimiter, options.quoting != "none", spaced)

    def score(dialect: Dialect) -> tuple[int, bool, int]:
        known, start = _best_named(rows := dialect.head(text), columns)
        if known and not options.no_header:
            # Under a lone column name, a row that splits has commas in its text and no more.
            return known, len(rows[start].record) > 1, 0
        width, count = _usual_width(rows)
        return 0, width > 1 and count * 2 > len(rows), count

    delimiters = ["\t" if given in ("tab", "\\t") else given] if given else [*"\t,;", "::", "|"]
    best = max(map(dialect, delimiters), key=score)
    for stray in best.stray_quotes(text, bool(options.quoting)) if best.quoted else ():
        if best.delimiter == "\t" and not options.quoting:
            # TSV comes both with quoting and without, and this file cannot be the quoted kind.
            columns.mapping.note(f"quotes are plain text, as line {stray.line} has a stray one")
            return best._replace(quoted=False)
        if isinstance(stray, RunOn):
            raise UserError(f"line {stray.line}: {stray.reason}")
    return best


def _find_header(rows: list[Row], columns: Columns) -> tuple[Row, list[Row]]:
    """The header, which may be empty, and the rows below it."""
    if columns.options.no_header:
        return Row(0, []), rows
    note, (score, start) = columns.mapping.note, _best_named(rows, columns)
    # One known name proves little: a first row of data may well start with `spam`.
    if not score or (score == 1 and _is_data(*rows[start:])):
        width = min(_usual_width(rows)[0], 2)
        start = next((n for n, row in enumerate(rows) if _filled(row.record) >= width), 0)
        if _is_data(*rows[start:]):
            note("the first row looks like data, so there is no header")
            return Row(0, []), rows
        note(f"line {rows[start].line} is taken as the header; if not, pass --no-header")
    if start:
        note(f"skipped what is above the header on line {rows[start].line}")
    return rows[start], rows[start + 1 :]


def _best_named(rows: list[Row], columns: Columns) -> tuple[int, int]:
    """A score for the names in the likeliest header, and its place among the rows."""
    known = set(chain(*usual_names(columns.kind).values()))
    given = {normalized(c) for c in chain(*columns.flags.values()) if not c.isdecimal()} - {""}
    best, fullest = (0, 0), 0
    for place, row in enumerate(rows[:_HEADER_WITHIN]):
        names = {normalized(cell) for cell in row.record if len(cell) < 500}
        score = len(names & known) + 2 * len(names & given)
        # One known word below a row as full as its own is a value, not a name.
        if score > best[0] and (score > 1 or _filled(row.record) > fullest):
            best = score, place
        fullest = max(fullest, _filled(row.record))
    return best


def _is_data(first: Row, *below: Row) -> bool:
    """Names are not numbers, dates or sentences, and do not come again in their own column."""
    others = {cell for row in below if row.record != first.record for cell in enumerate(row.record)}
    return any(
        readings(x.strip()) or _DATE.match(x) or len(x.split()) > 5 or (x and (n, x) in others)
        for n, x in enumerate(first.record)
    )


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row.record) for row in rows)
    return max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))
