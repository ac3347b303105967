"""The items that each user has met, which of them may be repeated, and what that rules out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Rows, Spans, indices
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.table import Table, look_up
from palate.recommend.profile import DISLIKED, Profiles
from palate.recommend.ranking import NO_ROW
from palate.where.columns import RaggedRows

NO_GROUP = -1


class MetItems(NamedTuple):
    """For each list, the catalog's items that its profile has met, least recent first."""

    spans: Spans
    rows: Rows
    weights: Float32s


class RowsByList(NamedTuple):
    spans: Spans
    rows: Rows

    @classmethod
    def for_all(cls, lists: int, rows: Rows) -> "RowsByList":
        return cls(np.full((lists, 2), [0, len(rows)]), rows)


class Groups(NamedTuple):
    """Items that are variants of each other."""

    of_row: RaggedRows  # one group or none
    members: RaggedRows


@kernel
def find_met(profiles: Profiles, table: Table) -> MetItems:
    """The profiles' items as catalog rows."""
    entries, starts = profiles
    spans, used = np.empty((len(starts) - 1, 2), np.int64), 0
    rows, weights = np.empty(len(entries), np.int32), np.empty(len(entries), np.float32)
    for profile in range(len(spans)):
        spans[profile, 0] = used
        for at in range(starts[profile], starts[profile + 1]):
            rows[used], weights[used] = look_up(table, entries[at]["key"]), entries[at]["weight"]
            used += rows[used] != NO_ROW
        spans[profile, 1] = used
    return MetItems(spans, rows[:used], weights[:used])


@kernel
def find_repeatable(
    profiles: Profiles, table: Table, groups: Groups, final_types: NDArray[np.int64]
) -> RowsByList:
    """Each profile's met rows that may be listed again, latest first.

    That leaves out dislikes, and any item or group that had an event of `final_types` (profiles,).
    """
    (entries, starts), used = profiles, 0
    spans, rows = np.empty((len(final_types), 2), np.int64), np.empty(len(entries), np.int32)
    ended_for = np.full(len(groups.members[0]), -1, np.int32)  # by group: the last such profile
    for profile in range(len(spans)):
        met = entries[starts[profile] : starts[profile + 1]]
        for entry in met:
            if entry["types"] & final_types[profile]:
                group = _group_of(groups, look_up(table, entry["key"]))
                if group != NO_GROUP:
                    ended_for[group] = profile
        spans[profile, 0] = used
        for entry in met[::-1]:
            rows[used] = row = look_up(table, entry["key"])
            group = _group_of(groups, row)
            is_ended = entry["types"] & final_types[profile] or (
                group != NO_GROUP and ended_for[group] == profile
            )
            used += row != NO_ROW and entry["opinion"] != DISLIKED and not is_ended
        spans[profile, 1] = used
    return RowsByList(spans, rows[:used])


@kernel
def find_excluded(
    met: RowsByList, repeatable: RowsByList, listed: RowsByList, groups: Groups
) -> RowsByList:
    """For each list: what it has listed, what is met but not repeatable, and their variants."""
    (member_spans, members), spans = groups.members, np.empty_like(met.spans)
    rows = [np.int32(0) for _ in range(0)]
    # By row and by group: the last list that repeats it, and the last that has been through it.
    has_repeats = len(repeatable.rows) > 0
    repeated_by = np.full(len(groups.of_row[0]) if has_repeats else 0, -1, np.int32)
    done_by = np.full(len(member_spans), -1, np.int32)
    for list_ in range(len(spans)):
        spans[list_, 0] = len(rows)
        for at in indices(repeatable.spans, list_):
            repeated_by[repeatable.rows[at]] = list_
        for part, may_repeat in ((listed, False), (met, has_repeats)):
            for at in indices(part.spans, list_):
                row = part.rows[at]
                group = _group_of(groups, row)
                if group == NO_GROUP:
                    if not (may_repeat and repeated_by[row] == list_):
                        rows.append(row)
                elif done_by[group] != list_:
                    done_by[group] = list_
                    for member in members[member_spans[group, 0] : member_spans[group, 1]]:
                        if not (may_repeat and repeated_by[member] == list_):
                            rows.append(member)
        spans[list_, 1] = len(rows)
    return RowsByList(spans, np.array(rows, np.int32))


@kernel_helper
def _group_of(groups: Groups, row: int) -> int:
    spans, codes = groups.of_row
    return (
        int(codes[spans[row, 0]]) if row != NO_ROW and spans[row, 1] > spans[row, 0] else NO_GROUP
    )
