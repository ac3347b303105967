"""The last items that a user was shown, oldest first, packed as `SHOWN` entries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_SHOWN = 500
MAX_POSITION = 255  # any lower place counts as this one
NOT_REPORTED = 0
NO_ROTATION = 10**9  # as `max_impressions`

SHOWN = np.dtype(
    [
        ("key", "<i8"),
        ("time", "<u4"),  # in epoch seconds
        ("arm", "<u4"),  # the `Arm.number` of the list, or NOT_REPORTED
        ("position", "u1"),  # from 1
        ("reason", "S1"),  # its letter in the list's id, if it has one
        ("ignored", "?"),  # the user has done nothing with the item since
    ]
)
# By position, the chance that an item is looked at, as a share of the first's. It is assumed.
ATTENTION = np.arange(MAX_POSITION + 1).clip(min=1) ** -0.7
_POSITIONS = np.arange(1, MAX_SHOWN + 1).clip(max=MAX_POSITION)


class Showing(NamedTuple):
    """An impression, as the blend learns from it."""

    item_keys: bytes
    shown_before: bytes  # to its user


def entries(shown: bytes) -> NDArray[np.void]:
    return np.frombuffer(shown, SHOWN)


def with_impression(shown: bytes, item_keys: bytes, time: int, arm: int, reasons: str) -> bytes:
    keys = np.frombuffer(item_keys, "<i8")[:MAX_SHOWN]
    count = len(keys)
    new = np.empty(count, SHOWN)
    new[:] = 0, time, arm, 0, b"", True
    new["key"], new["position"] = keys, _POSITIONS[:count]
    new["reason"] = np.frombuffer(reasons.encode().ljust(count, b"\0"), "S1", count)
    return (shown + new.tobytes())[-MAX_SHOWN * SHOWN.itemsize :]


def acted_on(shown: bytes, item_key: int) -> bytes:
    after = bytearray(shown)
    found = np.frombuffer(after, SHOWN)
    found["ignored"][found["key"] == item_key] = False
    return bytes(after)


def latest(shown: bytes, item_key: int, time: int, arm: int | None = None) -> np.void | None:
    """The item's last reported impression up to this time, in any list or in those of one arm."""
    every = entries(shown)
    own = every.compress(every["key"] == item_key)
    matching = [
        (shown_at, at)
        for at, (_, shown_at, shown_in, *_) in enumerate(own.tolist())
        if shown_at <= time and shown_in != NOT_REPORTED and arm in (None, shown_in)
    ]
    return own[max(matching)[1]] if matching else None


def combined(first: bytes, second: bytes) -> bytes:
    both = entries(first + second)
    return both[np.argsort(both["time"], kind="stable")[-MAX_SHOWN:]].tobytes()
