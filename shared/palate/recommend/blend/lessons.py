"""What one worker's likes teach every worker. A lesson names items, never users.

It carries examples rather than gradients, so it is as true after a long wait as at once.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel
from palate.recommend.blend.features import LEARNED
from palate.recommend.profile import Profiles

VERSION = 1
PRECEDING = 10
RIVALS = 9

LIKE = np.dtype(
    [
        ("key", "<i8"),
        ("preceding", "<i8", (PRECEDING,)),  # newest first, without dislikes
        ("count", "<u4"),  # of those
        ("passed", "<u4"),  # how many of them came since the user's last like
    ]
)
# The liked item, then rivals from its candidates, each with the log of how many it stands for.
EXAMPLE = np.dtype([("features", "<f2", (LEARNED, 1 + RIVALS)), ("offsets", "<f2", (1 + RIVALS,))])

_HEADER = struct.Struct("<III")  # version, likes, examples


class Lesson(NamedTuple):
    likes: NDArray[np.void]
    examples: NDArray[np.void]

    def encode(self) -> bytes:
        header = _HEADER.pack(VERSION, len(self.likes), len(self.examples))
        return header + self.likes.tobytes() + self.examples.tobytes()

    @classmethod
    def decode(cls, lessons: Sequence[bytes]) -> Self:
        """These lessons as one. ValueError if any is damaged or from another format."""
        likes, examples = [], []
        for data in filter(None, lessons):
            version, like_count, example_count = _HEADER.unpack_from(
                data.ljust(_HEADER.size, b"\0")
            )
            if version != VERSION:
                raise ValueError(
                    f"the lesson has format {version} and this Palate reads {VERSION}: upgrade it"
                )
            middle = _HEADER.size + like_count * LIKE.itemsize
            if len(data) != middle + example_count * EXAMPLE.itemsize:
                raise ValueError("the lesson is damaged: its length disagrees with its header")
            likes.append(data[_HEADER.size : middle])
            examples.append(data[middle:])
        numbers = b"".join(examples)
        if numbers and not np.isfinite(np.frombuffer(numbers, "<f2")).all():
            raise ValueError("the lesson is damaged: it holds numbers that are not finite")
        return cls(np.frombuffer(b"".join(likes), LIKE), np.frombuffer(numbers, EXAMPLE))


def first_likes(profiles: Profiles, keys: list[int]) -> tuple[NDArray[np.void], list[int]]:
    """The likes of items that their users had not met, and their positions.

    Whatever a user did with an item before, meeting it again teaches nothing.
    """
    likes, positions = np.zeros(len(keys), LIKE), np.empty(len(keys), np.int64)
    count = _note(profiles, np.array(keys, np.int64), likes, positions)
    return likes[:count], positions[:count].tolist()


@kernel
def _note(
    profiles: Profiles,
    keys: NDArray[np.int64],
    likes: NDArray[np.void],
    positions: NDArray[np.int64],
) -> int:
    count = 0
    for profile in range(len(keys)):
        met = profiles.met[profiles.starts[profile] : profiles.starts[profile + 1]]
        repeated = False
        for entry in met:
            repeated |= entry["key"] == keys[profile]
        if repeated:
            continue
        like, positions[count] = likes[count], profile
        like["key"] = keys[profile]
        count += 1
        for entry in met[::-1]:
            if like["count"] == PRECEDING:
                break
            if entry["weight"] > 0 or (entry["liked"] and entry["weight"] == 0):
                like["preceding"][like["count"]] = entry["key"]
                if like["passed"] == like["count"] and not entry["liked"]:
                    like["passed"] += 1
                like["count"] += 1
    return count
