"""The days on which a user or an item was seen, in a few bytes. A day is a UTC day since the epoch.

They are the last day in two bytes, and then a bit for it and for each day before it.
"""

from palate.times import DAY_SECONDS

MAX_DAYS = 365  # that a report reaches back
NO_DAYS = b""
DAY_BYTES = 2

_KEPT = (1 << MAX_DAYS) - 1


def day_of(seconds: float) -> int:
    return int(seconds // DAY_SECONDS)


def pack_day(day: int) -> bytes:
    return day.to_bytes(DAY_BYTES, "little")


def last_day(days: bytes) -> int:
    """0 if there is none."""
    return int.from_bytes(days[:DAY_BYTES], "little")


def with_day(days: bytes, day: int) -> bytes:
    """The same bytes if they hold that day already, or if it is too old to keep.

    >>> days = with_day(with_day(NO_DAYS, 103), 100)
    >>> last_day(days), with_day(days, 100) == days, with_day(days, 101) == days
    (103, True, False)
    """
    last, bits = last_day(days), int.from_bytes(days[DAY_BYTES:], "little")
    latest = max(last, day)
    bits = (bits << (latest - last) | 1 << (latest - day)) & _KEPT
    return pack_day(latest) + bits.to_bytes((bits.bit_length() + 7) // 8, "little")
