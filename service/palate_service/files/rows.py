"""What reading a file gives."""

from typing import Any

from msgspec import Struct

FROM_CONTENT = "(made from the content)"


class Row(Struct, frozen=True, gc=False):
    """A valid record and the line, counted from 1, on which it starts."""

    line: int
    record: Any


class BadRow(Struct, frozen=True, gc=False):
    """A row that gave no record, and why."""

    line: int
    reason: str


class ColumnMapping(Struct):
    """How a file is read. Reading it to the end may add notes."""

    format: str = ""
    fields: dict[str, str] = {}
    unused: list[str] = []
    notes: list[str] = []

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def __str__(self) -> str:
        lines = [f"Format: {self.format}"]
        lines += [f"  {field} <- {origin}" for field, origin in self.fields.items()]
        lines += [f"Not used: {', '.join(self.unused)}"] if self.unused else []
        return "\n".join(map(printable, lines + [f"Note: {note}" for note in self.notes]))


def printable(text: str) -> str:
    """A file's own words, made unable to break a line or drive a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
