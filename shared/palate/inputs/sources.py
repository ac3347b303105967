"""Someone else's topics: how one is described, and how its records become the contract's."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from palate.inputs import debezium
from palate.inputs.mapping import (
    CONTRACT,
    IGNORE,
    Kind,
    content_id,
    encode_json,
    getter,
    is_field,
    json_object,
    nest_fields,
    our_type,
)
from palate.records import DEFAULT_MODEL, InvalidRecord, ModelName
from palate.times import DAY_SECONDS, MILLISECONDS_FROM, epoch_seconds

Format = Literal["json", "avro", "protobuf", "json-schema"]
Document = dict[str, Any]

_TIMES = ("timestamp", "published_at", "expires_at")
_NUMBERS = ("rating", "dwell_seconds", "timestamp", "value")
_BOOLEANS = ("available", "sandbox")
_LISTS = ("tags", "links", "labels", "item_ids", "embedding")
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
_LAST_DAY_NUMBER = 3_000_000  # past the year 9999, and as seconds still early in 1970


class Withdrawal(Struct, frozen=True):
    """Undoes one user's labels of a message, and leaves those of others."""

    user_id: str


Change = tuple[str, bytes | Withdrawal | None]  # a key of the items or labels topic, and its value


class Source(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An existing topic to read. A field with no path in `fields` is read from its own name."""

    topic: Annotated[str, Meta(description="The topic's name")]
    kind: Annotated[Kind, Meta(description="What it holds")] = "events"
    format: Annotated[Format, Meta(description="All but `json` need a Schema Registry")] = "json"
    debezium: Annotated[bool, Meta(description="Its records are Debezium's envelopes")] = False
    fields: Annotated[
        dict[str, str],
        Meta(description="Each field's dotted path, such as `actor.id`; empty leaves it out"),
    ] = {}
    types: Annotated[
        dict[str, str], Meta(description="Its event types as ours, or `ignore`; `*` is any other")
    ] = {}
    type: Annotated[str | None, Meta(description="The type of events that have none")] = None
    model: Annotated[ModelName | None, Meta(description="The model of messages or labels")] = None
    label: Annotated[str | None, Meta(description="The label of labels that have none")] = None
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
        if self.kind not in CONTRACT:
            return f"`kind` must be one of {', '.join(CONTRACT)}"
        for field, path in self.fields.items():
            if not is_field(field, CONTRACT[self.kind]):
                known = ", ".join(CONTRACT[self.kind])
                return f"{self.kind} have no field {field!r}: use one of {known}, or set `kind`"
            if path and not all(path.split(".")):
                return f"the path of `{field}` must look like `actor.id`, not {path!r}"
        if self.kind != "events" and (self.types or self.type):
            return f"`type` and `types` are for events, not {self.kind}"
        if self.model and "model" not in CONTRACT[self.kind]:
            return "`model` is for messages and labels: remove it, or set `kind`"
        if self.label and self.kind != "labels":
            return "`label` is for labels: remove it, or set `kind`"
        if "" in (self.type, *self.types.values()):
            return f"an event type cannot be empty: name one, or use `{IGNORE}`"
        try:
            _ = self.start_seconds
        except (ValueError, OverflowError):
            return f"`start` must be earliest, latest or an ISO 8601 time, not {self.start!r}"
        return None


class Translator:
    """Rewrites a source's JSON as the contract's, which `RecordDecoder` then validates.

    The only exception is `InvalidRecord`.

    >>> clicks = Source(topic="clicks", fields={"user_id": "who.id"}, types={"view": "read"})
    >>> Translator(clicks).translate(b'{"who": {"id": 7}, "type": "view", "item_id": "emma"}')
    b'{"user_id":7,"type":"read","item_id":"emma"}'
    >>> Translator(Source(topic="books", kind="items")).changes(lambda: b"emma", None)
    [('emma', None)]
    """

    def __init__(self, source: Source) -> None:
        self._source, self._id = source, CONTRACT[source.kind][0]
        self._paths = {field: field for field in CONTRACT[source.kind]} | source.fields
        self._getters = [(field, getter(path)) for field, path in self._paths.items() if path]
        self._repairs = [
            (field, repair)
            for fields, repair in (
                (_NUMBERS, _number),
                (_TIMES, self._time),
                (_BOOLEANS, _boolean),
                (_LISTS, _list),
                (("item_ids", "embedding"), _unless_empty),
                (("rating", "dwell_seconds"), self._unless_unset),
            )
            for field in fields
            if field in self._paths
        ]

    def translate(self, value: bytes | None) -> bytes | None:
        """An event or a message. None stands for a record to ignore."""
        if value is None and self._source.debezium:
            return None
        before, after = self._rows(value)
        if after is None:
            return None
        ours = self._ours(after)
        if self._source.kind == "messages":
            return _json(self._message(ours))
        ours["type"] = our_type(ours.get("type"), self._source.types, self._source.type)
        # An order is updated as it is paid and shipped, but was placed once. A rating can change.
        if ours["type"] == IGNORE or (before is not None and ours["type"] != "rate"):
            return None
        self._require(ours, "type", "user_id")
        return _json(ours)

    def changes(self, key: Callable[[], bytes | None], value: bytes | None) -> list[Change]:
        """What a record does to the items or the labels. Its key is read only if it is needed."""
        is_null = value is None or value == b"null"
        if self._source.kind == "labels" and self._source.debezium:
            # A tombstone's key may lack the model and the user. The envelope before it had them.
            return [] if is_null else self._label_changes(*self._rows(value))
        if is_null:
            named = self._named_by(key())
            if self._id not in named and self._source.debezium:
                return []  # the envelope before this one had the whole row
            return [(self._key(named), None)]
        before, after = self._rows(value)
        old = self._ours(before) if before else {}
        if after is None:
            return [(self._key(old if self._id in old else self._named_by(key())), None)]
        new = self._ours(after)
        if self._source.kind == "labels":
            new = self._message(new)
        elif not self._paths[self._id]:
            new = self._named_by(key()) | new
        name = self._key(new)
        is_renamed = old.get(self._id) and self._key(old) != name
        return [*([(self._key(old), None)] if is_renamed else []), (name, _json(new))]

    def _label_changes(self, before: Document | None, after: Document | None) -> list[Change]:
        """Only a whole row says whose label it was, and of which model."""
        old = self._ours(before) if before else {}
        erasures = [self._label_erasure(self._message(old))] if old.get("text") else []
        if after is None:
            if not erasures:
                raise InvalidRecord("the delete lacks `text`: give the table REPLICA IDENTITY FULL")
            return erasures
        new = self._message(self._ours(after))
        own = self._label_erasure(new)
        return [*(erasure for erasure in erasures if erasure != own), (own[0], _json(new))]

    def _label_erasure(self, label: Document) -> Change:
        user_id = label.get("user_id")
        return self._key(label), None if user_id is None else Withdrawal(str(user_id))

    def _rows(self, value: bytes | None) -> tuple[Document | None, Document | None]:
        """The row before the change and after it."""
        document = json_object(value)
        return debezium.rows(document) if self._source.debezium else (None, document)

    def _ours(self, theirs: Document) -> Document:
        ours = {field: found for field, get in self._getters if (found := get(theirs)) is not None}
        for field, repair in self._repairs:
            if field in ours and (value := repair(ours.pop(field))) is not None:
                ours[field] = value
        if ours.get(self._id) == "" and self._source.kind != "events":
            del ours[self._id]
        if self._source.debezium:
            debezium.check_values(ours)
        if self._source.kind != "events":
            nest_fields(ours)
        return ours

    def _message(self, message: Document) -> Document:
        self._require(message, "text")
        if self._source.model:
            message["model"] = self._source.model
        if self._source.label and "labels" not in message:
            message.setdefault("label", self._source.label)
        if "message_id" not in message:
            message["message_id"] = content_id(message)
        return message

    def _named_by(self, key: bytes | None) -> Document:
        """A key is the id itself, or an object that has the id at the same path as a value does."""
        try:
            text = (key or b"").decode()
        except UnicodeDecodeError:
            raise InvalidRecord("the key is not UTF-8", "bad_key") from None
        if not text.startswith("{"):
            return {self._id: text} if text else {}
        columns = debezium.payload(json_object(key))
        if not self._paths[self._id] and len(columns) == 1:
            return {self._id: columns.popitem()[1]}
        return self._ours(columns)

    def _key(self, record: Document) -> str:
        self._require(record, self._id)
        if type(name := record[self._id]) not in (str, int):
            raise InvalidRecord(f"`{self._id}` must be a string or a whole number")
        model = self._source.model or record.get("model", DEFAULT_MODEL)
        return str(name) if self._source.kind == "items" else f"{model}:{name}"

    def _require(self, record: Document, *fields: str) -> None:
        for field in fields:
            if record.get(field) is None:
                place = f"at `{self._paths[field]}`" if self._paths[field] else "in the key"
                raise InvalidRecord(f"no `{field}` {place}: check the source's `fields`")

    def _time(self, value: Any) -> Any:
        """Databases also count in micro- and nanoseconds, and Debezium counts dates in days."""
        if type(value) not in (int, float) or not 0 < value < 1e19:
            return self._unless_unset(value)
        if self._source.debezium and value < _LAST_DAY_NUMBER:
            return value * DAY_SECONDS
        while value >= 1000 * MILLISECONDS_FROM:
            value /= 1000
        return value

    def _unless_unset(self, value: Any) -> Any:
        """Protobuf writes a number that was never set as 0."""
        return None if value == 0 and self._source.format == "protobuf" else value


def _number(value: Any) -> Any:
    return float(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value


def _boolean(value: Any) -> Any:
    """A column may hold 0 and 1, or a count of stock."""
    if type(value) in (int, float):
        return value > 0
    return value == "true" if value in ("true", "false") else value


def _list(value: Any) -> Any:
    """A column holds one value, or a JSON array as text."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(msgspec.MsgspecError, RecursionError):
            return msgspec.json.decode(value)
    return None if value == "" else [value] if type(value) in (str, int) else value


def _unless_empty(values: Any) -> Any:
    return values or None


def _json(record: Document) -> bytes:
    try:
        return encode_json(record)
    except RecursionError:
        raise InvalidRecord("the JSON is nested too deeply", "not_json") from None
