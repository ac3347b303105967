"""A list's id says what made the list, so that an impression can be credited with no look-up."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, Protocol

import msgspec
from msgspec import Meta
from xxhash import xxh32_hexdigest

from palate.records import Because

MAX_REASONS = 100

ScenarioName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$(?!\n)")]
RevisionNumber = Annotated[int, Meta(ge=0, le=2**53)]
_Reasons = Annotated[str, Meta(pattern=r"^[a-z-]*$(?!\n)", max_length=MAX_REASONS)]
_OriginParts = tuple[ScenarioName, RevisionNumber, ScenarioName | None, _Reasons]


class Explained(Protocol):
    @property
    def because(self) -> Because | None: ...


class ListOrigin(NamedTuple):
    """What made a list. Its `list_id` says the same, so ids need no storage.

    >>> ListOrigin("home", 7, "b", "cct").list_id
    'home.7.b.cct.509b2741'
    """

    scenario: str
    revision: int
    variant: str | None
    reasons: str = ""  # for each of the first places, the initial of its `because.kind`, or "-"

    @property
    def list_id(self) -> str:
        return self._id_with(self.reasons)

    def list_id_of(self, places: Sequence[Explained]) -> str:
        initials = [p.because.kind[0] if p.because else "-" for p in places[:MAX_REASONS]]
        return self._id_with("".join(initials))

    def _id_with(self, reasons: str) -> str:
        parts = f"{self.scenario}.{self.revision}.{self.variant or ''}.{reasons}"
        return f"{parts}.{xxh32_hexdigest(parts.encode())}"


def parse_list_id(list_id: str) -> ListOrigin | None:
    """None unless it is well formed and its checksum is right."""
    try:
        scenario, revision, variant, reasons, _ = list_id.split(".")
        parts = scenario, int(revision), variant or None, reasons
        origin = ListOrigin(*msgspec.convert(parts, _OriginParts))
    except (ValueError, msgspec.ValidationError):
        return None
    return origin if origin.list_id == list_id else None
