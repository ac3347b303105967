"""A batch of lists to make, with everything that the pipeline's stages may read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Floats, Rows
from palate.recommend.catalog import Catalog
from palate.recommend.items.attributes import GROUP_ID
from palate.recommend.lists.met import (
    Groups,
    MetItems,
    RowsByList,
    find_excluded,
    find_met,
    find_repeatable,
)
from palate.recommend.lists.rotation import Ignored, find_ignored, with_resting
from palate.recommend.lists.spec import ListSpec
from palate.recommend.profile import Profile, Profiles

# A list is made in tiers of fixed sizes, so that its order never depends on its length.
FIRST_TIER = 20
# Where rules drop or defer items, a source with exact scores gives this many times a tier's size.
SPARE_FACTOR = 4
NO_ROWS: Rows = np.zeros(0, np.int32)
PLAIN = ListSpec()


class BoostedRows(NamedTuple):
    matches: Flags  # by row
    by: float


@dataclass
class Query:
    """One list for each user: their best `k` among the rows that are `allowed`.

    contexts       profiles to rank by instead of the users' own, such as a cart's
    tier_size      how many places this tier has, of which `k` are wanted
    pinned         rows that every list holds, apart from these `k`
    earlier        what each list holds so far, with the pinned rows, after its first tier
    requested      rows that must be candidates, if they can be listed at all
    context_lists  the best rows for each item of the context, if it were alone
    """

    catalog: Catalog
    users: Sequence[Profile]
    k: int
    allowed: Flags
    now: float
    spec: ListSpec = PLAIN
    contexts: Sequence[Profile] = ()
    boosts: Sequence[BoostedRows] = ()
    tier_size: int = FIRST_TIER
    pinned: Rows = field(default_factory=lambda: NO_ROWS)
    earlier: RowsByList | None = None
    requested: Rows = field(default_factory=lambda: NO_ROWS)
    context_lists: Sequence[Rows] = ()

    def __post_init__(self) -> None:
        self.now = float(self.now)  # or kernels would be compiled again for an int
        if len(self.allowed) != len(self.catalog.ids):
            raise ValueError("`allowed` must have one place per row: ask the catalog for it again")

    def __len__(self) -> int:
        return len(self.users)

    @property
    def is_first_tier(self) -> bool:
        return self.earlier is None

    @property
    def diversity(self) -> float:
        return self.spec.diversity or 0.0

    @cached_property
    def caps(self) -> dict[str, int]:
        """By attribute, the most items of a list that may share a value."""
        has_groups = self.catalog.attributes.has_groups and self.spec.candidates is None
        return (self.spec.max_per or {}) | ({GROUP_ID: 1} if has_groups else {})

    @property
    def is_reordered(self) -> bool:
        """Whether rules may drop or move the candidates with the highest scores."""
        return bool(self.caps or self.diversity or self.context_lists)

    @property
    def depth(self) -> int:
        """How many candidates a source with exact scores should give."""
        return max(self.k, SPARE_FACTOR * self.tier_size) if self.is_reordered else self.k

    @cached_property
    def profiles(self) -> Profiles:
        """What the lists are ranked by."""
        return Profiles.of(self.contexts or self.users)

    @cached_property
    def met(self) -> MetItems:
        return find_met(self.profiles, self.catalog.table)

    @cached_property
    def repeatable(self) -> RowsByList:
        """The met rows that each list may hold, latest first."""
        if not self.spec.may_repeat:
            return RowsByList.for_all(len(self), NO_ROWS)
        types = self.spec.exclude_after or ()
        bits = np.array([user.type_bits(types) for user in self.users], np.int64)
        return find_repeatable(self._users, self.catalog.table, self._groups, bits)

    @cached_property
    def ignored(self) -> Ignored | None:
        """What the users were shown and did not act on. A caller's `candidates` never rotate."""
        users = self.users if self.spec.candidates is None else ()
        return find_ignored(users, self.catalog, self.now, self.spec.max_impressions)

    @cached_property
    def excluded(self) -> RowsByList:
        """The rows that each list may not hold. `allowed` is for all lists alike."""
        if self.spec.candidates is not None:
            return self.listed
        met = find_met(self._users, self.catalog.table) if self.contexts else self.met
        rows = RowsByList(met.spans, met.rows)
        listed = with_resting(self.listed, self.ignored) if self.ignored else self.listed
        is_any_listed = self.earlier or len(self.pinned) or self.ignored
        if self.spec.may_repeat or is_any_listed or self.catalog.attributes.has_groups:
            return find_excluded(rows, self.repeatable, listed, self._groups)
        return rows

    @cached_property
    def excluded_counts(self) -> NDArray[np.int64]:
        return self.excluded.spans[:, 1] - self.excluded.spans[:, 0]

    @cached_property
    def most_excluded(self) -> int:
        return max(self.excluded_counts.tolist(), default=0)

    @cached_property
    def listed(self) -> RowsByList:
        """What each list holds apart from this tier."""
        return self.earlier or RowsByList.for_all(len(self), self.pinned)

    def odds(self, rows: Rows | slice) -> Floats:
        """What the boosts multiply each of these rows by."""
        odds = np.ones(len(self.allowed[rows]))
        for matches, by in self.boosts:
            np.multiply(odds, by, out=odds, where=matches[rows])
        return odds

    def boosted(self, cosines: Floats, rows: Rows) -> Floats:
        """A boost raises a negative cosine too."""
        return cosines * self.odds(rows) ** np.sign(cosines)

    @property
    def _users(self) -> Profiles:
        return Profiles.of(self.users) if self.contexts else self.profiles

    @property
    def _groups(self) -> Groups:
        column = self.catalog.attributes.column(GROUP_ID)
        return Groups(column.elements.arrays, column.postings)


Q = TypeVar("Q", bound=Query)
