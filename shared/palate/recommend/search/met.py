"""A batch of profiles in the catalog's rows."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import kernel
from palate.kernels.table import ABSENT, Table, look_up
from palate.recommend.profile import Profiles
from palate.recommend.vectors import Floats


class Met(NamedTuple):
    """The known items that each profile has met, those with weight first and least recent first.

    Profile `i` starts at `spans[i, 0]`, its weights end at `spans[i, 1]`, and it at `spans[i, 2]`.
    """

    rows: Rows
    weights: Floats
    spans: NDArray[np.int64]

    @classmethod
    def of(cls, profiles: Profiles, table: Table) -> Self:
        size, count = len(profiles.met), len(profiles.starts) - 1
        met = cls(np.empty(size, np.int32), np.empty(size), np.empty((count, 3), np.int64))
        _resolve(profiles.met, profiles.starts, table, *met)
        return met


@kernel
def weighted(met: Met, profile: int) -> tuple[Rows, Floats]:
    start, end = met.spans[profile, 0], met.spans[profile, 1]
    return met.rows[start:end], met.weights[start:end]


@kernel
def _resolve(
    entries: NDArray[np.void],
    starts: NDArray[np.int64],
    table: Table,
    rows: Rows,
    weights: Floats,
    spans: NDArray[np.int64],
) -> None:
    used = 0
    for profile in range(len(spans)):
        spans[profile, 0] = used
        for part in (1, 2):
            for position in range(starts[profile], starts[profile + 1]):
                weight = entries[position]["weight"]
                if (weight != 0) == (part == 1):
                    rows[used], weights[used] = look_up(table, entries[position]["key"]), weight
                    used += rows[used] != ABSENT
            spans[profile, part] = used
