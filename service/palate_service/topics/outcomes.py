"""The records of the `outcomes` topic: impressions and credited events, with no user's id.

It is kept for as long as reports reach back, so they can be rebuilt whatever the event log keeps.
"""

import msgspec
from msgspec import Struct

from palate.reports.attribution import Outcome
from palate_service.stream.records import Incoming, Outgoing


class OutcomeRecord(Struct, array_like=True, gc=False):
    """What came of one record of the event log. Its place there tells a repeat."""

    partition: str  # as `training.partition_name` gives it
    offset: int
    outcomes: list[Outcome]


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(OutcomeRecord).decode


def outcome_record(partition: str, offset: int, outcomes: list[Outcome]) -> Outgoing:
    return None, _encode(OutcomeRecord(partition, offset, outcomes)), []


def decode(record: Incoming) -> OutcomeRecord | None:
    """None if no worker wrote it."""
    try:
        return _decode(record.value or b"")
    except (msgspec.MsgspecError, UnicodeError):
        return None
