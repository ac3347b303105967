"""A CSV or TSV file as rows of cells under named columns."""

from collections.abc import Iterator

from msgspec.structs import replace

from palate_service.errors import UserError
from palate_service.files.columns import (
    check_columns,
    explicit_columns,
    infer_columns,
    label_and_text,
    mapped_fields,
)
from palate_service.files.dialect import Dialect, HeaderFinder, Split, StrayQuote, usual_width
from palate_service.files.numbers_and_dates import readings
from palate_service.files.options import Kind, ReadOptions
from palate_service.files.rows import BadRow, add_note
from palate_service.files.text_file import Progress, TextFile

_TOTALS = {"Total", "TOTAL", "Totals", "Total:", "Grand Total", "Grand total", "Sum"}


class Table:
    def __init__(self, text: TextFile, kind: Kind, options: ReadOptions, notes: list[str]) -> None:
        self._text = text
        self._notes = notes
        finder = HeaderFinder(text, kind, options)
        self._dialect = self._check_quotes(finder.dialect(), options)
        self.format = str(self._dialect)
        if not (head := finder.head(self._dialect)):
            raise UserError("no row can be read: check --delimiter and --quoting")
        header, body = finder.header(head, notes)
        self._header_line, self._header = header or (0, [])
        self.names = [name.strip() for name in self._header] or [""] * usual_width(body)[0]

        padding = [""] * len(self.names)
        padded = [cells + padding[len(cells) :] for _, cells in body]
        explicit = explicit_columns(kind, options, self.names)
        self.field_columns = infer_columns(kind, explicit, self.names, padded, notes)
        if kind in ("labels", "messages") and (pair := label_and_text(padded)):
            self._map_by_content(kind, *pair)
        check_columns(kind, self.field_columns, self.names, options)
        self.mapped = mapped_fields(self.field_columns)

        used = [index for indexes in self.field_columns.values() for index in indexes]
        named = [index for index, name in enumerate(self.names) if name or not header]
        self._width = max(used + named) + 1
        usual, rows_with_it = usual_width(body)
        self._padded_width = max(len(self.names), usual if rows_with_it > 1 else 0)
        # Only in a message is it clear which cell the extra ones broke away from.
        ends_in_text = self._width - 1 in self.field_columns.get("text", ())
        self._rejoins_text = kind in ("labels", "messages") and ends_in_text
        fitted = [self._fit(line, cells) for line, cells in body]
        self.sample = [row for row in fitted if isinstance(row, tuple)]

    def rows(self, on_progress: Progress) -> Iterator[Split | BadRow]:
        width, header_line = self._width, self._header_line
        last_name = self._header[width - 1] if header_line else None
        for row in self._dialect.split(self._text.lines(on_progress), self._text.first_line):
            if isinstance(row, StrayQuote):
                if row.line > header_line:
                    yield row
                continue
            line, cells = row
            if line <= header_line:
                continue
            if len(cells) == width and cells[-1] != last_name and cells[0] not in _TOTALS:
                yield row
            elif fitted := self._fit(line, cells):
                yield fitted

    def _fit(self, line: int, cells: list[str]) -> Split | BadRow | None:
        """A row cut to the table's width. None for the header, which joined files repeat."""
        width = self._width
        if [cells[0].lstrip("\ufeff"), *cells[1:]] == self._header:
            add_note(self._notes, "the header is repeated further down, and skipped there")
            return None
        if cells[0] in _TOTALS and _is_totals(cells[1:]):
            return BadRow(line, "this is a row of totals, not a record: remove it")
        # A row longer than the rest has shifted cells, even if its last is empty.
        if self._rejoins_text or len(cells) <= self._padded_width:
            filled = [index for index, cell in enumerate(cells) if cell.strip()]
            cells = cells[: max(width, filled[-1] + 1)]
        if len(cells) > width and self._rejoins_text:
            add_note(self._notes, "some text runs on into unnamed columns, and is joined back")
            return line, [*cells[: width - 1], self._dialect.delimiter.join(cells[width - 1 :])]
        if len(cells) != width:
            return BadRow(
                line,
                f"the table has {width} columns but this row, starting {cells[0]!r:.30}, has "
                f"{len(cells)}: look for a missing cell or an unquoted {self._dialect.delimiter!r}",
            )
        return line, cells

    def _check_quotes(self, dialect: Dialect, options: ReadOptions) -> Dialect:
        if not (dialect.quoted and self._text.has_quotes):
            return dialect
        for stray in dialect.stray_quotes(self._text.lines(), self._text.first_line):
            if dialect.delimiter == "\t" and not options.quoting:
                # TSV comes both with quoting and without, and this file cannot be the first sort.
                add_note(
                    self._notes,
                    f"quotes are read as plain text, as line {stray.line} has a stray one",
                )
                return replace(dialect, quoted=False)
            if stray.spans_lines and not (stray.well_formed and options.quoting):
                raise UserError(f"line {stray.line}: {stray.reason}")
        return dialect

    def _map_by_content(self, kind: Kind, label: int, text: int) -> None:
        found = {"label": [label], "text": [text]} if kind == "labels" else {"text": [text]}
        if self.field_columns.items() < found.items():
            self.field_columns = found
            add_note(
                self._notes, "the columns were told apart by their content; --map overrides that"
            )


def _is_totals(cells: list[str]) -> bool:
    return all(not cell or readings(cell) for cell in map(str.strip, cells))
