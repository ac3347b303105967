"""Debezium's change events, which each describe one row of a database's table."""

from typing import Any

from palate.records import InvalidRecord

Row = dict[str, Any]

_UNAVAILABLE = "__debezium_unavailable_value"


def rows(event: Row) -> tuple[Row | None, Row | None]:
    """The row before and after. An insert has none before it, and a delete has none after it.

    A row before is empty if the database does not give it.

    >>> rows({"op": "c", "after": {"id": 1}}), rows({"op": "u", "after": {"id": 1}})
    ((None, {'id': 1}), ({}, {'id': 1}))
    """
    match payload(event):
        case {"op": "c" | "r", "after": dict(after)}:
            return None, after
        case {"op": "u", "after": dict(after), **rest}:
            return _before(rest), after
        case {"op": "d", **rest}:
            return _before(rest), None
        case {"op": "t"}:
            raise InvalidRecord("the table was truncated, which Palate does not follow")
        case {"__deleted": "true" | True} as row:  # as ExtractNewRecordState rewrites them
            return row, None
        case {"__deleted": _} as row:
            return {} if row.get("__op") == "u" else None, row
    raise InvalidRecord("it is not a Debezium envelope, with `op` and an object in `after`")


def payload(document: Row) -> Row:
    """Kafka Connect's JSON converter sends a schema with each key and value, unless told not to."""
    inner = document.get("payload")
    return inner if document.keys() == {"schema", "payload"} and type(inner) is dict else document


def check_values(record: Row) -> None:
    """PostgreSQL leaves a long value out of an update that did not change it."""
    for field, value in record.items():
        if value in (_UNAVAILABLE, [_UNAVAILABLE]):
            raise InvalidRecord(f"the update lacks `{field}`: give the table REPLICA IDENTITY FULL")


def _before(event: Row) -> Row:
    before = event.get("before")
    return before if isinstance(before, dict) else {}
