"""The latest value of each key of a small compacted topic."""

import logging
from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from palate_service.stream.records import Incoming

T = TypeVar("T")

log = logging.getLogger("palate")


class Table(Generic[T]):
    """A record's key is a name, and its value is JSON. A null deletes the name."""

    def __init__(
        self, kind: type[T], on_change: Callable[[str, T | None], None] = lambda *_: None
    ) -> None:
        self.values: dict[str, T] = {}
        self.changes = 0
        self._decode, self._on_change = msgspec.json.Decoder(kind).decode, on_change

    def apply(self, records: list[Incoming]) -> None:
        for record in records:
            try:
                name = (record.key or b"").decode()
                value = None if record.value is None else self._decode(record.value)
            except (msgspec.MsgspecError, UnicodeError, RecursionError):
                log.error(
                    "Skipping offset %d of %s, which only Palate may write to.",
                    *(record.offset, record.topic),
                )
            else:
                self._put(name, value)

    def _put(self, name: str, value: T | None) -> None:
        if value is None:
            self.values.pop(name, None)
        else:
            self.values[name] = value
        self.changes += 1
        self._on_change(name, value)
