"""Items' attributes and fields, for rules to test and for lists to show."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from palate.kernels.arrays import Rows
from palate.records import Item
from palate.where.columns import Column

GROUP_ID = "group_id"
# Rules can name these fields. An attribute cannot stand in for them, as it can for the others.
RULE_FIELDS = ("item_id", GROUP_ID, "tags")
OTHER_FIELDS = ("title", "text", "links", "published_at", "expires_at")
SHOWN_TEXT_CHARACTERS = 500
MAX_COLUMNS = 64

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(dict[str, Any]).decode


class Attributes:
    """Each row's values are kept packed. A name gets a column when a rule first uses it."""

    def __init__(self) -> None:
        self._packed: list[bytes] = []
        self._fields: list[bytes] = []
        self._counts: Counter[str] = Counter()
        self._columns: dict[str, Column] = {}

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
        column = self._columns.pop(name, None)
        # Values that no item has any more keep their codes until the column is made again.
        if column is None or len(column.code_of) > 1000 + 2 * column.codes.used:
            values = (
                map(_decode, self._packed) if name in self._counts else [{}] * len(self._packed)
            )
            column = Column([own.get(name) for own in values])
        self._columns[name] = column
        if len(self._columns) > MAX_COLUMNS:
            del self._columns[next(iter(self._columns))]
        return column

    def put(self, rows: Rows, items: Sequence[Item | None]) -> None:
        blanks = [b"{}"] * (int(rows.max(initial=-1)) + 1 - len(self._packed))
        self._packed += blanks
        self._fields += blanks
        values = [_rule_values(item) if item else {} for item in items]
        self._counts.update(name for own in values for name in own)
        self._counts -= Counter(name for row in rows.tolist() for name in self.of_row(row))
        for row, item, own in zip(rows.tolist(), items, values, strict=True):
            self._packed[row], self._fields[row] = _encode(own), _encode(_other_fields(item))
        for name, column in self._columns.items():
            column.put(rows, [own.get(name) for own in values])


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
