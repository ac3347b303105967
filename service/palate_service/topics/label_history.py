"""The format of the label history, and of the corrections that Palate writes to the labels topic.

A history record's key is `MODEL:SERIAL`, its value is the label's own bytes, and a header holds
its entry. So no key names a user or a message, and a null leaves nothing of either.
"""

from collections.abc import Sequence
from hashlib import blake2b

import msgspec
from msgspec import Struct

from palate.moderation.history import Entry
from palate_service.stream.compacted import CORRECTION
from palate_service.stream.records import Incoming, Outgoing, header
from palate_service.topics import WITHDRAWN_BY
from palate_service.topics.dead_letters import FIRST_WRITTEN

ENTRY = "entry"  # a header on a history record
UNDOES = "undoes"  # a header on a correction: the serials of the labels that it undoes
CHECKPOINT_KEY = b"checkpoint"

_encode = msgspec.msgpack.Encoder().encode
_decode_entry = msgspec.msgpack.Decoder(Entry).decode


class Checkpoint(Struct, frozen=True):
    """How much of the labels topic the history reflects."""

    labels_id: str
    position: int
    started_at: int  # where the labels topic ended when this history was begun


def digest_of(value: bytes) -> int:
    return int.from_bytes(blake2b(value, digest_size=8).digest())


def key_of(record: Incoming) -> str:
    """A labels record's key, such that `correction` gives back the same bytes."""
    return (record.key or b"").decode(errors="surrogateescape")


def entry_record(entry: Entry, value: bytes | None) -> Outgoing:
    """With no value, it erases the entry."""
    headers = [(ENTRY, _encode(entry))] if value else []
    return f"{entry.model}:{entry.serial}".encode(), value, headers


def checkpoint_record(checkpoint: Checkpoint) -> Outgoing:
    return CHECKPOINT_KEY, _encode(checkpoint), []


def decode(record: Incoming) -> Entry | Checkpoint | tuple[str, int] | None:
    """An entry, a checkpoint, the model and serial of an erased entry, or None for any other."""
    try:
        if record.value is None:
            model, _, serial = key_of(record).partition(":")
            return model, int(serial)
        if record.key == CHECKPOINT_KEY:
            return msgspec.msgpack.decode(record.value, type=Checkpoint)
        entry = _decode_entry(header(record, ENTRY) or b"")
    except (msgspec.MsgspecError, ValueError):
        return None
    entry.offset, entry.size = record.offset, len(record.value)
    return entry


def correction(
    key: str, entry: Entry | None, value: bytes | None, undone: Sequence[int]
) -> Outgoing:
    """A record for the labels topic. The label that it restores keeps its age."""
    headers = [(CORRECTION, b"")]
    if entry:
        headers.append((FIRST_WRITTEN, b"%d" % entry.time))
    if undone:
        headers.append((UNDOES, msgspec.json.encode(undone)))
    return key.encode(errors="surrogateescape"), value, headers


def withdrawn_by(record: Incoming) -> str | None:
    """The user whose labels alone a null erases."""
    user_id = header(record, WITHDRAWN_BY)
    return None if user_id is None else user_id.decode(errors="replace")


def undone_by(record: Incoming) -> set[int]:
    try:
        return msgspec.json.decode(header(record, UNDOES) or b"[]", type=set[int])
    except (msgspec.MsgspecError, UnicodeError):
        return set()
