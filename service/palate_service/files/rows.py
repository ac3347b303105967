"""What reading a file gives."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from msgspec import Struct

T = TypeVar("T")


class Row(Struct, gc=False):
    """The line, counted from 1, on which a row starts, and its record as far as it is read."""

    line: int
    record: Any


class BadRow(Struct, gc=False):
    """A row that gave no record, and why."""

    line: int
    reason: str


class UnknownType(BadRow):
    """An event whose type has no beta. A log may have very many."""


Rows = Iterator[Row | BadRow]


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(values)
    return iter(lambda: list(islice(remaining, size)), [])
