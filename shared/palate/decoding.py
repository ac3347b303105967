"""Bytes to valid records. Whatever the bytes, the only exception is `InvalidRecord`."""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from palate.records import Event, InvalidRecord, Item, Label, Message

R = TypeVar("R")

_ITEM = msgspec.json.Decoder(Item)
_EVENT = msgspec.json.Decoder(Event)
_LABEL = msgspec.json.Decoder(Label)
_MESSAGE = msgspec.json.Decoder(Message)


class Limits(Struct, frozen=True, kw_only=True):
    max_record_bytes: Annotated[int, Meta(ge=1, description="Largest record accepted")] = 1_000_000
    max_id_bytes: Annotated[int, Meta(ge=1, description="Longest id or label accepted")] = 256


class RecordDecoder:
    """Decodes each kind of input record, within the limits."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def item(self, value: bytes | None) -> Item:
        item = self._decode(_ITEM, value)
        self._check_id("item_id", item.item_id)
        for link in item.links or ():
            self._check_id("links", link)
        return item

    def event(self, value: bytes | None) -> Event:
        event = self._decode(_EVENT, value)
        self._check_id("user_id", event.user_id)
        if event.item_id is not None:
            self._check_id("item_id", event.item_id)
        if event.event_id is not None:
            self._check_id("event_id", event.event_id)
        return event

    def label(self, value: bytes | None) -> Label:
        label = self._decode(_LABEL, value)
        self._check_id("message_id", label.message_id)
        self._check_id("label", label.label)
        if label.user_id is not None:
            self._check_id("user_id", label.user_id)
        return label

    def message(self, value: bytes | None) -> Message:
        message = self._decode(_MESSAGE, value)
        self._check_id("message_id", message.message_id)
        return message

    def keyed_item(self, key: bytes | None, value: bytes | None) -> tuple[str, Item | None]:
        """An item and its id. No item means that the id is erased."""
        item = None if _is_null(value) else self.item(value)
        return _identity(key, item.item_id if item else None, "the item's id"), item

    def keyed_label(self, key: bytes | None, value: bytes | None) -> tuple[str, Label | None]:
        """A label and its key. No label means that the key is unlearned."""
        label = None if _is_null(value) else self.label(value)
        return _identity(key, label.key if label else None, "MODEL:MESSAGE_ID"), label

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

    def _decode(self, decoder: msgspec.json.Decoder[R], value: bytes | None) -> R:
        try:
            return decoder.decode(self.check_size(value).decode())
        except msgspec.ValidationError as error:
            raise InvalidRecord(str(error)) from None
        except msgspec.DecodeError as error:
            raise InvalidRecord(str(error), "not_json") from None
        except UnicodeDecodeError:
            raise InvalidRecord("the record is not UTF-8", "not_json") from None
        except RecursionError:
            raise InvalidRecord("the JSON is nested too deeply", "not_json") from None

    def _check_id(self, name: str, value: str) -> None:
        if not 0 < len(value.encode()) <= self._limits.max_id_bytes:
            raise InvalidRecord(
                f"`{name}` must be 1 to {self._limits.max_id_bytes} bytes long (max_id_bytes)",
                "too_large" if value else "bad_field",
            )


def _is_null(value: bytes | None) -> bool:
    # Producers that serialise every value write an erasure as JSON's null.
    return value is None or value == b"null"


def _identity(key: bytes | None, claimed: str | None, meaning: str) -> str:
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
