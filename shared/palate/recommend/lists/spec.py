"""The keys of a list request, and the `ListSpec` that a request and its scenario make."""

from collections.abc import Container
from math import inf
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from palate.records import Filters, Id, Integer, InvalidRecord
from palate.times import DAY_SECONDS
from palate.where.syntax import Condition, parse

DEFAULT_K, MAX_K, MAX_IDS = 10, 1000, 1000
MAX_WINDOW_DAYS = 365

Name = Annotated[str, Meta(min_length=1, max_length=256)]
Count = Annotated[int, Meta(ge=1, le=MAX_K)]
Ids = Annotated[tuple[Id, ...], Meta(max_length=MAX_IDS)]
Offset = Annotated[int, Meta(ge=0, le=MAX_K, description="Places to skip")]
Param = str | Integer | float | bool | list[str | float]
Repeats = Literal["exclude", "allow", "only"]
SourceName = Literal["personal", "similar", "related", "popular", "new"]


class Boost(Struct, frozen=True, forbid_unknown_fields=True):
    """Multiplies the odds of the items that meet a condition."""

    where: str
    by: Annotated[float, Meta(ge=1e-3, le=1e3)]


class Pin(Struct, frozen=True, forbid_unknown_fields=True):
    """Puts an item at a position, counted from 1, if it is available and passes the filters."""

    item_id: Id
    position: Count

    def __post_init__(self) -> None:
        force_setattr(self, "item_id", str(self.item_id))


class PlainKeys(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The keys that fit in a URL. None leaves one to the scenario, and then to its default."""

    k: Annotated[Count | None, Meta(description="Items in the list; `top_k` by default")] = None
    source: Annotated[SourceName | None, Meta(description="`personal` by default")] = None
    event_type: Annotated[
        Name | None, Meta(description="The only type that `related` and `popular` count")
    ] = None
    window_days: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_WINDOW_DAYS)] | None,
        Meta(description="How far back `related` and `popular` count"),
    ] = None
    repeats: Annotated[
        Repeats | None,
        Meta(description="Whether met items are listed; `exclude` by default"),
    ] = None
    exclude_after: Annotated[
        Annotated[tuple[Name, ...], Meta(max_length=100)] | None,
        Meta(description="Event types after which an item is not repeated"),
    ] = None
    where: Annotated[str | None, Meta(description="A condition on attributes and tags")] = None
    diversity: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Meta(description="How hard near-duplicates are kept out"),
    ] = None
    max_impressions: Annotated[
        Annotated[int, Meta(ge=1, le=10**9)] | None,
        Meta(description="An item that is ignored this often rests for 7 days; 5 by default"),
    ] = None


class ListKeys(PlainKeys, frozen=True, kw_only=True):
    """The keys that a request and a scenario share."""

    boosts: Annotated[tuple[Boost, ...], Meta(max_length=10)] | None = None
    pins: Annotated[tuple[Pin, ...], Meta(max_length=100)] | None = None
    max_per: Annotated[
        Annotated[dict[Name, Count], Meta(max_length=10)] | None,
        Meta(description="Most items that share a value, by attribute"),
    ] = None

    def __post_init__(self) -> None:
        _ = self.conditions
        pins = self.pins or ()
        if len(pins) > min(len({p.position for p in pins}), len({p.item_id for p in pins})):
            raise InvalidRecord("two `pins` have the same item or position")

    @property
    def conditions(self) -> list[Condition]:
        """Those of `where` and of the boosts."""
        texts = [self.where, *(boost.where for boost in self.boosts or ())]
        return [parse(text) for text in texts if text is not None]

    @property
    def names(self) -> list[str]:
        """The attributes that its rules test on every item."""
        return [*(name for each in self.conditions for name in each.names), *(self.max_per or ())]

    def check_names(self, known: Container[str]) -> None:
        """`InvalidRecord` for a name that no item has, which is probably misspelt."""
        for condition in self.conditions:
            for name, position in (condition.item_names | condition.names).items():
                if name not in known:
                    condition.refuse(f"no item has the attribute `{name}`", position)
        for name in self.max_per or ():
            if name not in known:
                raise InvalidRecord(f"`max_per` names {name!r}, which no item has")


class ListRequest(ListKeys, frozen=True, kw_only=True):
    """The keys, and what differs from one request to the next."""

    item_ids: Annotated[
        Ids,
        Meta(description="The page or the cart. With no user, what a visitor read, oldest first"),
    ] = ()
    candidates: Annotated[Ids | None, Meta(description="Rank exactly these")] = None
    offset: Offset = 0
    params: Annotated[dict[Name, Param] | None, Meta(description="Values for `where`")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        force_setattr(self, "item_ids", tuple(map(str, self.item_ids)))
        if self.candidates is not None:
            force_setattr(self, "candidates", tuple(dict.fromkeys(map(str, self.candidates))))

    @property
    def takes_default_scenario(self) -> bool:
        """The pins and experiments of `default` are for the main list, and not for every other."""
        return self.source is None and self.candidates is None


class ListSpec(ListRequest, frozen=True, kw_only=True):
    """All that decides a list, apart from its user. `Scenario.spec` makes one from a request."""

    filters: Filters = Filters()
    scenario_where: str | None = None  # which `where` narrows
    include: tuple[str, ...] = ()
    ranking: Literal["blend", "content"] | None = None
    pinned_weights: dict[str, float] | None = None
    max_work: float = inf  # as in `where.evaluation.Scope`
    exploration_place: int = DEFAULT_K

    def __post_init__(self) -> None:
        super().__post_init__()
        for condition in self.conditions:
            for name, position in condition.params.items():
                if name not in (self.params or ()):
                    condition.refuse(f"`params` has no `{name}`", position)
            if condition.item_names and not self.item_ids:
                problem = "`item` is the last of `item_ids`, and there are none"
                condition.refuse(problem, min(condition.item_names.values()))

    @property
    def conditions(self) -> list[Condition]:
        inherited = [] if self.scenario_where is None else [parse(self.scenario_where)]
        return inherited + super().conditions

    @property
    def is_personal(self) -> bool:
        return self.source in (None, "personal")

    @property
    def may_repeat(self) -> bool:
        return self.repeats in ("allow", "only")

    def first_day(self, now: float) -> int | None:
        """The first day of the window, in UTC days since the epoch."""
        return None if self.window_days is None else int(now // DAY_SECONDS) - self.window_days
