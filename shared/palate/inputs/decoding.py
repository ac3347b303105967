"""Bytes to valid records. Whatever the bytes, the only exception is `InvalidRecord`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from palate.records import Event, InputRecord, InvalidRecord, Item, Label, Message

R = TypeVar("R", Item, Event, Label, Message)

_DECODERS: dict[type, msgspec.json.Decoder[Any]] = {
    kind: msgspec.json.Decoder(kind) for kind in (Item, Event, Label, Message)
}
_ANY_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_IDS = {
    Item: ("item_id", "group_id"),
    Event: ("user_id", "item_id", "event_id", "basket_id", "from_user_id"),
    Label: ("message_id", "user_id", "import_id"),
    Message: ("message_id",),
}
# Palate ignores fields that it does not know, and it once did not know those after these.
# So a topic may hold records that use their names for something else.
_LAST_ORIGINAL_FIELD = {Item: "expires_at", Event: "filters", Label: "user_id", Message: "model"}


class Limits(Struct, frozen=True, kw_only=True):
    max_record_bytes: Annotated[int, Meta(ge=1, description="Largest record accepted")] = 1_000_000
    max_id_bytes: Annotated[int, Meta(ge=1, description="Longest id or label accepted")] = 256


def ignore_quietly(field: str) -> None:
    """For `on_ignored`, where another reader of the same topic does the counting."""


class RecordDecoder:
    """Decodes each kind of input record, within the limits.

    Readers of a topic pass `on_ignored`. An optional field that was added to the contract later is
    then dropped if it is ill-shaped, and its name passed to that function.
    """

    def __init__(self, limits: Limits, on_ignored: Callable[[str], object] | None = None) -> None:
        self._limits, self._on_ignored = limits, on_ignored

    def item(self, value: bytes | None) -> Item:
        return self._record(Item, value)

    def event(self, value: bytes | None) -> Event:
        return self._record(Event, value)

    def label(self, value: bytes | None) -> Label:
        return self._record(Label, value)

    def message(self, value: bytes | None) -> Message:
        return self._record(Message, value)

    def batch(self, kind: type[R], values: Sequence[bytes]) -> list[R | InvalidRecord]:
        """Each value's record, or why it has none. Valid ones are decoded quicker together."""
        longest = max(map(len, values), default=0)
        with suppress(InvalidRecord, msgspec.MsgspecError, UnicodeError, RecursionError):
            if longest <= self._limits.max_record_bytes:
                records = list(map(_DECODERS[kind].decode, map(bytes.decode, values)))
                if longest > self._limits.max_id_bytes or b'""' in b" ".join(values):
                    for record in records:
                        self._check_ids(record)
                return records
        return [self._record_or_refusal(kind, value) for value in values]

    def keyed_item(self, key: bytes | None, value: bytes | None) -> tuple[str, Item | None]:
        """An item and its id. No item means that the id is erased."""
        item = None if _is_null(value) else self.item(value)
        return self._identity(key, item.item_id if item else None, "the item's id"), item

    def keyed_label(self, key: bytes | None, value: bytes | None) -> tuple[str, Label | None]:
        """A label and its key. No label means that the key is unlearned."""
        label = None if _is_null(value) else self.label(value)
        return self._identity(key, label.key if label else None, "MODEL:MESSAGE_ID"), label

    def fits(self, data: bytes) -> bool:
        return len(data) <= self._limits.max_record_bytes

    def check_size(self, value: bytes | None) -> bytes:
        if value is None:
            raise InvalidRecord("the record has no value", "not_json")
        if len(value) > self._limits.max_record_bytes:
            raise InvalidRecord(
                f"the record is {len(value)} bytes, over the limit of "
                f"{self._limits.max_record_bytes} (max_record_bytes)",
                "too_large",
            )
        return value

    def _identity(self, key: bytes | None, claimed: str | None, meaning: str) -> str:
        if key and not self.fits(key):  # even a null's, since it may have to be written again
            raise InvalidRecord(f"the key is {len(key)} bytes, over max_record_bytes", "too_large")
        if not key:
            raise InvalidRecord(f"the record has no key: it must be {meaning}", "bad_key")
        if claimed is not None and claimed.encode() != key:
            raise InvalidRecord(
                f"the key must be {meaning}, {claimed!r}, but is {key!r:.80}", "bad_key"
            )
        try:
            return key.decode()
        except UnicodeDecodeError:
            raise InvalidRecord("the key is not UTF-8", "bad_key") from None

    def _record(self, kind: type[R], value: bytes | None) -> R:
        value = self.check_size(value)
        try:
            return self._valid(kind, value)
        except InvalidRecord:
            if self._on_ignored is None:
                raise
            return self._without_bad_additions(kind, value, self._on_ignored)

    def _record_or_refusal(self, kind: type[R], value: bytes) -> R | InvalidRecord:
        try:
            return self._record(kind, value)
        except InvalidRecord as error:
            return InvalidRecord(str(error), error.kind)  # without the frames that it holds

    def _valid(self, kind: type[R], value: bytes) -> R:
        record: R = _decode(_DECODERS[kind], value)
        if len(value) > self._limits.max_id_bytes or value.find(b'""') >= 0:
            self._check_ids(record)  # otherwise none can be too long or empty
        return record

    def _check_ids(self, record: InputRecord) -> None:
        for name in _IDS[type(record)]:
            if (identifier := getattr(record, name)) is not None:
                self._check_id(name, identifier)
        if isinstance(record, Item):
            for link in record.links or ():
                self._check_id("links", link)
        elif isinstance(record, Event):
            for item_id in record.item_ids or ():
                self._check_id("item_ids", item_id)
        elif isinstance(record, Label):
            if record.label:
                self._check_id("label", record.label)
            for label in record.labels or ():
                self._check_id("labels", label)

    def _without_bad_additions(
        self, kind: type[R], value: bytes, on_ignored: Callable[[str], object]
    ) -> R:
        fields, names = _decode(_ANY_OBJECT, value), kind.__struct_fields__
        added = names[names.index(_LAST_ORIGINAL_FIELD[kind]) + 1 :]
        if kind is Label and "label" not in fields:
            added = tuple(name for name in added if name != "labels")  # it is then not optional
        additions = {name: fields.pop(name) for name in added if name in fields}
        record = self._valid(kind, msgspec.json.encode(fields))
        for name, addition in additions.items():
            try:
                record = self._valid(kind, msgspec.json.encode(fields | {name: addition}))
                fields[name] = addition
            except InvalidRecord:
                on_ignored(name)
        return record

    def _check_id(self, name: str, value: str) -> None:
        if not 0 < len(value.encode()) <= self._limits.max_id_bytes:
            raise InvalidRecord(
                f"`{name}` must be 1 to {self._limits.max_id_bytes} bytes long (max_id_bytes)",
                "too_large" if value else "bad_field",
            )


def _decode(decoder: msgspec.json.Decoder[Any], value: bytes) -> Any:
    try:
        return decoder.decode(value.decode())
    except msgspec.ValidationError as error:
        raise InvalidRecord(str(error)) from None
    except msgspec.DecodeError as error:
        raise InvalidRecord(str(error), "not_json") from None
    except UnicodeDecodeError:
        raise InvalidRecord("the record is not UTF-8", "not_json") from None
    except RecursionError:
        raise InvalidRecord("the JSON is nested too deeply", "not_json") from None


def _is_null(value: bytes | None) -> bool:
    # Producers that serialise every value write an erasure as JSON's null.
    return value is None or value == b"null"
