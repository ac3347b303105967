"""A CSV file, a sheet or a Parquet file as rows of cells under named columns."""

from collections.abc import Iterator
from operator import itemgetter

from palate_service.errors import UserError
from palate_service.files.columns import Columns
from palate_service.files.dialect import Dialect, Split, find_dialect, find_header, usual_width
from palate_service.files.numbers_and_dates import readings
from palate_service.files.rows import BadRow
from palate_service.files.text_file import Progress, TextFile

_TOTALS = {"Total", "TOTAL", "Totals", "Total:", "Grand Total", "Grand total", "Sum"}


class Table:
    def __init__(self, text: TextFile, columns: Columns) -> None:
        self._text, self._note = text, columns.mapping.note
        self._dialect = Dialect("") if text.converted_from else self._checked_dialect(columns)
        delimiter = self._dialect.delimiter
        self.format = {",": "CSV", "\t": "TSV"}.get(delimiter, f"cells separated by {delimiter!r}")
        if not (head := self._dialect.head(text)):
            raise UserError("no row can be read: check --delimiter and --quoting")
        header, body = find_header(head, columns)
        self._header_line, self._header = header or (0, [])
        usual, rows_with_it = usual_width(body)
        names = columns.names = [name.strip() for name in self._header] or [""] * usual

        self.getters = [itemgetter(index) for index in range(len(names))]
        padded = [cells + [""] * (len(names) - len(cells)) for _, cells in body]
        columns.choose(padded)
        if is_message := columns.kind in ("labels", "messages"):
            columns.choose_by_content(padded)
        columns.check()

        self._width = max(columns.used() | {n for n, x in enumerate(names) if x or not header}) + 1
        self._padded_width = max(len(names), usual if rows_with_it > 1 else 0)
        # Only in a message is it clear which cell the extra ones broke away from.
        self._rejoins_text = is_message and self._width - 1 in columns.of.get("text", ())
        self.sample = [row for each in body if isinstance(row := self._fit(*each), tuple)]

    def rows(self, on_progress: Progress) -> Iterator[Split | BadRow]:
        width, header_line = self._width, self._header_line
        last_name = self._header[width - 1] if header_line else None
        for row in self._dialect.split(self._text.lines(on_progress), self._text.first_line):
            if not isinstance(row, tuple):
                yield from [row] if row.line > header_line else []
            elif row[0] > header_line:
                cells = row[1]
                if len(cells) == width and cells[-1] != last_name and cells[0] not in _TOTALS:
                    yield row
                elif fitted := self._fit(*row):
                    yield fitted

    def _fit(self, line: int, cells: list[str]) -> Split | BadRow | None:
        """A row cut to the table's width. None for the header, which joined files repeat."""
        width, delimiter = self._width, self._dialect.delimiter or ","
        if [cells[0].lstrip("\ufeff"), *cells[1:]] == self._header:
            self._note("the header is repeated further down, and skipped there")
            return None
        if cells[0] in _TOTALS and all(not x or readings(x) for x in map(str.strip, cells[1:])):
            return BadRow(line, "this is a row of totals, not a record: remove it")
        # A row longer than the rest has shifted cells, even if its last is empty.
        if self._rejoins_text or len(cells) <= self._padded_width:
            filled = [index for index, cell in enumerate(cells) if cell.strip()]
            cells = cells[: max(width, filled[-1] + 1)]
        if len(cells) > width and self._rejoins_text:
            self._note("some text runs on into unnamed columns, and is joined back")
            return line, [*cells[: width - 1], delimiter.join(cells[width - 1 :])]
        if len(cells) != width:
            return BadRow(
                line,
                f"the table has {width} columns but this row, starting {cells[0]!r:.30}, has "
                f"{len(cells)}: look for a missing cell or an unquoted {delimiter!r}",
            )
        return line, cells

    def _checked_dialect(self, columns: Columns) -> Dialect:
        dialect, quoting = find_dialect(self._text, columns), columns.options.quoting
        if dialect.quoted and self._text.has_quotes:
            for stray in dialect.stray_quotes(self._text):
                if dialect.delimiter == "\t" and not quoting:
                    # TSV comes both with quoting and without, and this cannot be the first sort.
                    self._note(f"quotes are plain text, as line {stray.line} has a stray one")
                    return Dialect("\t", quoted=False, spaced=dialect.spaced)
                if stray.spans_lines and not (stray.well_formed and quoting):
                    raise UserError(f"line {stray.line}: {stray.reason}")
        return dialect
