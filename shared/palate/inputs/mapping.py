"""What files and sources share in turning someone else's records into the contract's."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import msgspec
from xxhash import xxh3_128_hexdigest

from palate.records import Event, InvalidRecord, Item, Label, Message

IGNORE = "ignore"
ANY_TYPE = "*"

Kind = Literal["items", "events", "labels", "messages"]
RECORDS: dict[Kind, Any] = {"items": Item, "events": Event, "labels": Label, "messages": Message}
CONTRACT: dict[Kind, tuple[str, ...]] = {k: each.__struct_fields__ for k, each in RECORDS.items()}

_NESTED = ("fields", "attributes")
# Other people's JSON goes through msgspec. orjson would round an id of more than 64 bits on reading
# and refuse it on writing, and it spells large floats differently, which would change content ids.
encode_json = msgspec.json.Encoder().encode
_OBJECT = msgspec.json.Decoder(dict[str, Any])
_CANONICAL = msgspec.json.Encoder(order="sorted")


def json_object(value: bytes | None) -> dict[str, Any]:
    """Decode any JSON object, keeping integers of every size exact."""
    if value is None:
        raise InvalidRecord("the record has no value", "not_json")
    try:
        return _OBJECT.decode(value)
    except UnicodeDecodeError:
        raise InvalidRecord("the record is not UTF-8", "not_json") from None
    except msgspec.MsgspecError as error:
        raise InvalidRecord(str(error), "not_json") from None
    except RecursionError:
        raise InvalidRecord("the JSON is nested too deeply", "not_json") from None


def getter(path: str) -> Callable[[dict[str, Any]], Any]:
    """A function that gives the value at a dotted path, or None. Numbers index arrays.

    >>> getter("cart.0.sku")({"cart": [{"sku": 7}]}), getter("a.b")({"a.b": 1})
    (7, 1)
    """
    if "." not in path:
        return lambda document: document.get(path)
    steps = [(key, int(key) if key.isdecimal() else None) for key in path.split(".")]

    def get(document: dict[str, Any]) -> Any:
        value: Any = document
        for key, index in steps:
            if isinstance(value, dict) and key in value:
                value = value[key]
            elif isinstance(value, list) and index is not None and index < len(value):
                value = value[index]
            else:
                return document.get(path)  # Flattened records have dots in their keys.
        return value

    return get


def our_type(theirs: object, types: Mapping[str, str], default: str | None) -> str | None:
    """Rename an event type. One that `types` does not cover keeps its name."""
    if theirs is None or theirs == "":
        return default or types.get(ANY_TYPE)
    name = theirs if isinstance(theirs, str) else encode_json(theirs).decode()
    return types.get(name) or types.get(ANY_TYPE, name)


def is_field(name: str, contract: tuple[str, ...]) -> bool:
    """Whether a name is one of a record's fields, or a key in one, such as `attributes.price`."""
    field, dot, key = name.partition(".")
    return field in contract and (not dot or (field in _NESTED and key != ""))


def nest_fields(record: dict[str, Any]) -> None:
    """Move each `fields.NAME` into the record's `fields`, and likewise for `attributes`."""
    for name in [name for name in record if "." in name]:
        field, _, key = name.partition(".")
        if not isinstance(inner := record.setdefault(field, {}), dict):
            raise InvalidRecord(f"`{field}` must be an object")
        # A copy, since the value may be the very object that it is being put into.
        record[field] = inner | {key: record.pop(name)}


def content_id(record: dict[str, Any]) -> str:
    """An id for a record with none. It leaves out the label, so that a correction replaces."""
    content = [record.get(field) or None for field in ("title", "text", "fields", "user_id")]
    return xxh3_128_hexdigest(_CANONICAL.encode(content))
