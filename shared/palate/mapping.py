"""Records in someone else's shape, turned into the contract's."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from xxhash import xxh3_128_hexdigest

from palate.records import Event, InvalidRecord, Message, ModelName
from palate.times import epoch_seconds

IGNORE = "ignore"
ANY_TYPE = "*"

_CONTRACT = {"events": Event.__struct_fields__, "messages": Message.__struct_fields__}
_NUMERIC_FIELDS = ("rating", "dwell_seconds", "timestamp", "value")
_NESTED = ("fields", "attributes")
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
# Other people's JSON goes through msgspec. orjson would round an id of more than 64 bits on reading
# and refuse it on writing, and it spells large floats differently, which would change content ids.
encode_json = msgspec.json.Encoder().encode
_OBJECT = msgspec.json.Decoder(dict[str, Any])
_CANONICAL = msgspec.json.Encoder(order="sorted")


class Source(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An existing topic to read. A field with no path in `fields` is read from its own name."""

    topic: Annotated[str, Meta(description="The topic's name")]
    kind: Annotated[Literal["events", "messages"], Meta(description="What it holds")] = "events"
    fields: Annotated[
        dict[str, str],
        Meta(description="Each field's dotted path, such as `actor.id`; empty leaves it out"),
    ] = {}
    types: Annotated[
        dict[str, str], Meta(description="Its event types as ours, or `ignore`; `*` is any other")
    ] = {}
    type: Annotated[str | None, Meta(description="The type of events that have none")] = None
    model: Annotated[ModelName | None, Meta(description="The model that tags its messages")] = None
    start: Annotated[
        str, Meta(description="Where to begin: `earliest`, `latest` or an ISO 8601 time")
    ] = "earliest"

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise ValueError(f"source {self.topic!r}: {problem}")

    @property
    def start_seconds(self) -> float | None:
        """The epoch time to begin at, or None for either end of the topic."""
        return None if self.start in ("earliest", "latest") else epoch_seconds(self.start)

    def _problem(self) -> str | None:
        if not _TOPIC.fullmatch(self.topic):
            return "a topic's name is 1 to 249 letters, digits, dots, dashes or underscores"
        if self.kind not in _CONTRACT:
            return "`kind` must be events or messages"
        for field, path in self.fields.items():
            if not is_field(field, _CONTRACT[self.kind]):
                known = ", ".join(_CONTRACT[self.kind])
                return f"{self.kind} have no field {field!r}: use one of {known}, or set `kind`"
            if path and not all(path.split(".")):
                return f"the path of `{field}` must look like `actor.id`, not {path!r}"
        if self.kind == "messages" and (self.types or self.type):
            return "`type` and `types` are for events, not messages"
        if self.kind == "events" and self.model:
            return '`model` is for messages: remove it, or set kind = "messages"'
        if "" in (self.type, *self.types.values()):
            return f"an event type cannot be empty: name one, or use `{IGNORE}`"
        try:
            _ = self.start_seconds
        except (ValueError, OverflowError):
            return f"`start` must be earliest, latest or an ISO 8601 time, not {self.start!r}"
        return None


class Translator:
    """Rewrites a source's records as contract JSON, which `RecordDecoder` then validates.

    >>> clicks = Source(topic="clicks", fields={"user_id": "who.id"}, types={"view": "read"})
    >>> Translator(clicks).translate(b'{"who": {"id": 7}, "type": "view", "item_id": "emma"}')
    b'{"user_id":7,"type":"read","item_id":"emma"}'
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        paths = {field: field for field in _CONTRACT[source.kind]} | source.fields
        self._getters = [(field, getter(path)) for field, path in paths.items() if path]

    def translate(self, value: bytes | None) -> bytes | None:
        """None stands for a type to ignore. The only exception is `InvalidRecord`."""
        theirs = json_object(value)
        ours = {field: found for field, get in self._getters if (found := get(theirs)) is not None}
        try:
            record = self._event(ours) if self._source.kind == "events" else self._message(ours)
            return None if record is None else encode_json(record)
        except RecursionError:
            raise InvalidRecord("the JSON is nested too deeply", "not_json") from None

    def _event(self, event: dict[str, Any]) -> dict[str, Any] | None:
        event["type"] = our_type(event.get("type"), self._source.types, self._source.type)
        if event["type"] == IGNORE:
            return None
        self._require(event, "type")
        self._require(event, "user_id")
        for field in _NUMERIC_FIELDS:
            if isinstance(number := event.get(field), str) and _NUMBER.fullmatch(number):
                event[field] = float(number)
        if event.get("sandbox") in ("true", "false"):
            event["sandbox"] = event["sandbox"] == "true"
        return event

    def _message(self, message: dict[str, Any]) -> dict[str, Any]:
        self._require(message, "text")
        nest_fields(message)
        if self._source.model:
            message["model"] = self._source.model
        if message.get("message_id", "") == "":
            message["message_id"] = content_id(message)
        return message

    def _require(self, record: dict[str, Any], field: str) -> None:
        if record.get(field) is None:
            path = self._source.fields.get(field, field)
            raise InvalidRecord(f"no `{field}` at `{path}`: check the source's `fields`")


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
