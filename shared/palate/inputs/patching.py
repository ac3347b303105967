"""Changing some fields of an item, and leaving the rest as they are."""

from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from palate.inputs.decoding import Limits, RecordDecoder, ignore_quietly
from palate.records import Attributes, Id, InvalidRecord, Time

_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class ItemPatch(Struct, forbid_unknown_fields=True):
    """The fields to change, and in `attributes` the attributes. A null removes one."""

    item_id: Annotated[Id, Meta(description="If given, the id in the path")] | UnsetType = UNSET
    title: str | UnsetType | None = UNSET
    text: str | UnsetType | None = UNSET
    tags: list[str] | UnsetType | None = UNSET
    links: list[Id] | UnsetType | None = UNSET
    available: bool | UnsetType | None = UNSET
    published_at: Time | UnsetType | None = UNSET
    expires_at: Time | UnsetType | None = UNSET
    attributes: Attributes | UnsetType | None = UNSET
    group_id: Id | UnsetType | None = UNSET
    embedding: list[float] | UnsetType | None = UNSET


def decode_patch(value: bytes | None) -> ItemPatch:
    try:
        return msgspec.json.decode(value or b"", type=ItemPatch)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InvalidRecord(str(error)) from None


def patched(record: bytes, patch: ItemPatch, limits: Limits) -> bytes:
    """An item's record after the patch. Fields that Palate does not know are kept.

    >>> record = b'{"item_id": 7, "sku": "A", "attributes": {"price": 9, "sale": true}}'
    >>> patched(record, ItemPatch(attributes={"price": 12, "sale": None}), Limits())
    b'{"item_id":7,"sku":"A","attributes":{"price":12}}'
    """
    item, changes = RecordDecoder(limits, ignore_quietly).item(record), msgspec.to_builtins(patch)
    if str(changes.pop("item_id", item.item_id)) != item.item_id:
        raise InvalidRecord("a patch cannot change `item_id`")
    if isinstance(patch.attributes, dict):
        attributes = (item.attributes or {}) | patch.attributes
        changes["attributes"] = {name: v for name, v in attributes.items() if v is not None}

    given = {name: value for name, value in changes.items() if value is not None}
    decoder = RecordDecoder(limits)
    decoder.item(msgspec.json.encode(given | {"item_id": item.item_id}))
    fields = _decode_fields(record) | changes
    kept = {name: value for name, value in fields.items() if value is not None}
    return decoder.check_size(msgspec.json.encode(kept))
