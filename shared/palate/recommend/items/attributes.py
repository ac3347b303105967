"""Items' attributes and fields, for rules to test and for lists to show."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypedDict

import msgspec
import numpy as np

from palate.kernels.arrays import Rows
from palate.records import Item
from palate.where.columns import Column

GROUP_ID = "group_id"
# Rules can name these fields. An attribute cannot stand in for them, as it can for the others.
RULE_FIELDS = ("item_id", GROUP_ID, "tags")
OTHER_FIELDS = ("title", "text", "links", "published_at", "expires_at")
SHOWN_TEXT_CHARACTERS = 500
MAX_COLUMNS = 64
ROWS_AT_ONCE = 10_000  # of a column that is being built

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(dict[str, Any]).decode
_BLANK = _encode({})


class Attributes:
    """Each row's values are kept packed. A name gets a column when a rule first uses it."""

    def __init__(self) -> None:
        self._packed: list[bytes] = []
        self._fields: list[bytes] = []
        self._counts: Counter[str] = Counter()
        self._columns: dict[str, Column] = {}
        self._unread: dict[str, range] = {}  # the rows that each unfinished column still lacks

    def __contains__(self, name: object) -> bool:
        """Whether any item has this attribute, or it is one of the RULE_FIELDS."""
        return name in RULE_FIELDS or name in self._counts

    @property
    def has_groups(self) -> bool:
        return GROUP_ID in self._counts

    def of_row(self, row: int) -> dict[str, Any]:
        """What rules see of an item."""
        return _decode(self._packed[row])

    def shown(self, row: int, names: Sequence[str]) -> dict[str, Any]:
        """Those of these fields and attributes that the item has."""
        values = _decode(self._fields[row]) | self.of_row(row)
        return {name: values[name] for name in names if values.get(name) is not None}

    def column(self, name: str) -> Column:
        while not self._read_some(name):
            pass
        return self._columns[name]

    def building(self, names: Iterable[str]) -> Iterator[None]:
        """Build these columns in steps of a few milliseconds. Items may change between steps."""
        for name in islice(dict.fromkeys(names), MAX_COLUMNS):
            while not self._read_some(name):
                yield

    def put(self, rows: Rows, items: Sequence[Item | None]) -> None:
        known = len(self._packed)
        self._counts -= Counter(name for row in rows[rows < known] for name in self.of_row(row))
        blanks = [_BLANK] * (int(rows.max(initial=-1)) + 1 - known)
        self._packed += blanks
        self._fields += blanks
        values = [_rule_values(item) if item else {} for item in items]
        self._counts.update(chain.from_iterable(values))
        for row, item, own in zip(rows.tolist(), items, values, strict=True):
            self._packed[row], self._fields[row] = _packed(own), _packed(_other_fields(item))
        for name, column in list(self._columns.items()):
            column.put(rows, [own.get(name) for own in values])
            # Values that no item has any more keep their codes until the column is built again.
            if len(column.dictionary) > 1000 + 2 * (len(self._packed) + column.elements.used):
                self._drop(name)

    def _read_some(self, name: str) -> bool:
        """Add some rows to this name's column, if it lacks any. Returns whether it is whole."""
        if name not in self._columns:
            self._columns[name], self._unread[name] = Column(), range(len(self._packed))
        column = self._columns[name] = self._columns.pop(name)
        if len(self._columns) > MAX_COLUMNS:
            self._drop(next(iter(self._columns)))
        if unread := self._unread[name]:
            rows, self._unread[name] = unread[:ROWS_AT_ONCE], unread[ROWS_AT_ONCE:]
            # A type with one key has the decoder skip the others, which is five times as fast.
            kind = TypedDict("kind", {name: Any}, total=False)  # type: ignore[misc]
            found = map(msgspec.msgpack.Decoder(kind).decode, self._packed[rows.start : rows.stop])
            values = [own.get(name) for own in found]
            column.put(np.arange(rows.start, rows.stop, dtype=np.int32), values)
        return not self._unread[name]

    def _drop(self, name: str) -> None:
        del self._columns[name], self._unread[name]


def _packed(values: dict[str, Any]) -> bytes:
    """A copy, since the encoder's result keeps up to half as much again allocated."""
    return bytes(memoryview(_encode(values)))


def _rule_values(item: Item) -> dict[str, Any]:
    values = (item.attributes or {}) | {
        "item_id": item.item_id,
        GROUP_ID: item.group_id,
        "tags": item.tags or [],
    }
    return {name: value for name, value in values.items() if value is not None}


def _other_fields(item: Item | None) -> dict[str, Any]:
    fields = {name: value for name in OTHER_FIELDS if (value := getattr(item, name, None))}
    return fields | {"text": fields["text"][:SHOWN_TEXT_CHARACTERS]} if "text" in fields else fields
