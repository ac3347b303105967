"""Finding a table's delimiter and its header from its first lines."""

import re

from palate_service.errors import UserError
from palate_service.files.columns import asked_columns
from palate_service.files.dialect import Dialect, Split, StrayQuote, usual_width
from palate_service.files.names import plain, usual_names
from palate_service.files.numbers import readings
from palate_service.files.options import Kind, ReadOptions
from palate_service.files.text_file import TextFile

_DELIMITERS = ("\t", ",", ";", "::", "|")
_HEADER_WITHIN = 30
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")


class HeaderFinder:
    def __init__(self, text: TextFile, kind: Kind, options: ReadOptions) -> None:
        self._text = text
        self._options = options
        asked = [column for each in asked_columns(kind, options).values() for column in each]
        self._known = {name for names in usual_names(kind).values() for name in names}
        self._asked = {plain(column) for column in asked if not column.isdecimal()} - {""}

    def dialect(self) -> Dialect:
        """The dialect that finds the most known names or, failing that, the most even rows."""
        return max(map(self._dialect, self._delimiters()), key=self._merit)

    def head(self, dialect: Dialect) -> list[Split]:
        rows = dialect.split(self._text.head, self._text.first_line)
        return [row for row in rows if not isinstance(row, StrayQuote)]

    def header(self, rows: list[Split], notes: list[str]) -> tuple[Split | None, list[Split]]:
        """The header, if there is one, and the rows below it."""
        if self._options.no_header:
            return None, rows
        score, start = self._best_named(rows)
        # One known name proves little: a first row of data may well start with `spam`.
        if not score or (score == 1 and _is_data(rows[start][1], rows[start + 1 :])):
            width, _ = usual_width(rows)
            full = (n for n, (_, cells) in enumerate(rows) if _filled(cells) >= min(width, 2))
            start = next(full, 0)
            if _is_data(rows[start][1], rows[start + 1 :]):
                notes.append("the first row looks like data, so there is no header")
                return None, rows
            notes.append(f"line {rows[start][0]} is taken as the header; if not, pass --no-header")
        if start:
            notes.append(f"skipped what is above the header on line {rows[start][0]}")
        return rows[start], rows[start + 1 :]

    def _delimiters(self) -> tuple[str, ...]:
        given = self._options.delimiter
        if given and ('"' in given or "\n" in given or "\r" in given):
            raise UserError("--delimiter cannot hold a quote or a line end")
        if given in ("tab", "\\t") or (not given and self._options.format == "tsv"):
            return ("\t",)
        return (given,) if given else _DELIMITERS

    def _dialect(self, delimiter: str) -> Dialect:
        split = [line for line in self._text.head[:_HEADER_WITHIN] if delimiter in line]
        spaced = all(f"{delimiter} " in line for line in split)
        return Dialect(delimiter, self._options.quoting != "none", spaced)

    def _merit(self, dialect: Dialect) -> tuple[int, bool, int]:
        rows = self.head(dialect)
        score, start = (0, 0) if self._options.no_header else self._best_named(rows)
        if score:
            # Under a lone column name, a row that splits has commas in its text and no more.
            return score, len(rows[start][1]) > 1, 0
        width, count = usual_width(rows)
        return 0, width > 1 and count * 2 > len(rows), count

    def _best_named(self, rows: list[Split]) -> tuple[int, int]:
        """A score for the names in the likeliest header, and its place among the rows."""
        best, fullest = (0, 0), 0
        for place, (_, cells) in enumerate(rows[:_HEADER_WITHIN]):
            names = {plain(cell) for cell in cells if len(cell) < 500}
            score = len(names & self._known) + 2 * len(names & self._asked)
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
