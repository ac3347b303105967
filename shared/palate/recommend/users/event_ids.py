"""Events are deduplicated by id. Each user keeps hashes of their own latest ids."""

from typing import Protocol

from palate.recommend.keys import key_of
from palate.recommend.users.events import WeighedEvent
from palate.times import DAY_MS

# Up to MAX_RECENT_IDS from today and yesterday, and the latest MIN_RECENT_IDS whatever their age.
MAX_RECENT_IDS, MIN_RECENT_IDS = 10_000, 32
ID_BYTES, POSITION_BYTES = 8, 2  # sizes of the hashes of an id, and of its source and offset


class HasIds(Protocol):
    """A user, or the marker of one who is gone."""

    recent_ids: bytes
    ids_on_day: tuple[int, int]


def copy_ids(origin: HasIds, target: HasIds) -> None:
    target.recent_ids, target.ids_on_day = origin.recent_ids, origin.ids_on_day


def hashed(event_id: str) -> bytes:
    return key_of(event_id).to_bytes(ID_BYTES, "little", signed=True)


def id_and_position(event: WeighedEvent, source: int) -> bytes:
    """Hashes of the id and of the source and offset, so a replay can tell the first copy."""
    position = hashed(f"{source} {event.source_offset}")
    return hashed(event.event_id or "") + position[:POSITION_BYTES]


def remember_id(holder: HasIds, event: WeighedEvent, source: int, now: int) -> None:
    if event.event_id is None or event.forwarding:
        return
    (day, count), today, kept = holder.ids_on_day, now // DAY_MS, MAX_RECENT_IDS
    if today > day:
        kept = min(kept, max(MIN_RECENT_IDS, count + 1 if today == day + 1 else 0))
        day, count = today, 0
    size = kept * (ID_BYTES + POSITION_BYTES)
    holder.recent_ids = (holder.recent_ids + id_and_position(event, source))[-size:]
    holder.ids_on_day = day, count + 1
