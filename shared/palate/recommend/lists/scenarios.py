"""Scenarios: named sets of list keys, their variants and their revisions."""

import math
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import asdict
from xxhash import xxh3_64_intdigest

from palate.recommend.lists.list_ids import ListOrigin, RevisionNumber, ScenarioName
from palate.recommend.lists.spec import DEFAULT_K, ListKeys, ListSpec, Name, PlainKeys
from palate.recommend.options import BlendOptions
from palate.records import Filters, InvalidRecord

DEFAULT_SCENARIO = "default"
MAX_VARIANTS, MAX_HISTORY = 10, 100
MAX_SCENARIOS, MAX_PUBLISHED, MAX_SCENARIO_BYTES = 1000, 20, 100_000
SHARE_TOLERANCE = 0.015  # so that three shares of 0.33 will do


class ScenarioKeys(ListKeys, frozen=True, kw_only=True):
    """The keys that a scenario sets and its variants can override."""

    include: Annotated[
        Annotated[tuple[Name, ...], Meta(max_length=100)] | None,
        Meta(description="Item fields and attributes to put in each place"),
    ] = None
    ranking: Annotated[
        Literal["blend", "content"] | None,
        Meta(description="As the setting"),
    ] = None
    pinned_weights: Annotated[
        dict[str, Annotated[float, Meta(ge=-100, le=100)]] | None,
        Meta(description="As the setting"),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        BlendOptions(pinned_weights=self.pinned_weights or {})  # refuses an unknown signal


class Variant(ScenarioKeys, frozen=True, kw_only=True):
    """One arm of an experiment. Its keys replace the scenario's."""

    share: Annotated[float, Meta(ge=0, le=1, description="Of the users. Shares add up to 1")]


class Scenario(ScenarioKeys, frozen=True, kw_only=True):
    """A named set of keys, stored so that it can be changed with no change to the caller."""

    publish: Annotated[bool, Meta(description="Keep each user's list on a topic")] = False
    variants: Annotated[dict[ScenarioName, Variant], Meta(max_length=MAX_VARIANTS)] = field(
        default_factory=dict
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        total = sum(variant.share for variant in self.variants.values())
        if self.variants and abs(total - 1) > SHARE_TOLERANCE:
            raise InvalidRecord(f"the shares of `variants` add up to {total:g}, and not to 1")
        if self.publish:
            self.check_needs_no_request()

    @property
    def shares(self) -> dict[str, float]:
        """The part of the users that each variant gets."""
        total = sum(variant.share for variant in self.variants.values())
        return {name: variant.share / total for name, variant in self.variants.items()}

    @property
    def with_variants(self) -> list[ScenarioKeys]:
        return [self, *self.variants.values()]

    @property
    def reads_fields(self) -> bool:
        """Whether its lists depend on items' fields, beyond their text and availability."""
        return any(k.where or k.boosts or k.max_per or k.include for k in self.with_variants)

    def check_needs_no_request(self) -> None:
        for keys in self.with_variants:
            for condition in keys.conditions:
                for position in (condition.params | condition.item_names).values():
                    condition.refuse("a published list has no `params` and no `item`", position)

    def spec(
        self,
        top_k: int,
        filters: Filters,
        request: PlainKeys | None = None,
        variant: str | None = None,
    ) -> ListSpec:
        """The request's `where` narrows the scenario's, and its other keys replace."""
        keys: dict[str, Any] = {"k": top_k} | _given(self)
        keys |= _given(self.variants[variant]) if variant else {}
        keys |= {"scenario_where": keys.pop("where", None)} | _given(request or PlainKeys())
        keys |= {"filters": filters, "exploration_place": min(top_k, DEFAULT_K)}
        return ListSpec(**keys)


def _given(keys: PlainKeys) -> dict[str, Any]:
    names = ListSpec.__struct_fields__
    return {name: v for name, v in asdict(keys).items() if v is not None and name in names}


class Revision(Struct, frozen=True):
    """One change to a scenario."""

    revision: RevisionNumber
    changed_at: float


class StoredScenario(Struct, frozen=True, omit_defaults=True):
    """A scenario as it now stands. Revision 0 is the `default` that nobody has changed."""

    name: ScenarioName
    scenario: Scenario
    revision: RevisionNumber = 0
    changed_at: float = 0
    earlier: Annotated[tuple[Revision, ...], Meta(max_length=MAX_HISTORY)] = ()
    # A deleted scenario is kept, so that its revisions are never reused and its topic is emptied.
    is_deleted: bool = False
    has_topic: bool = False  # of its own, as it is or once was published

    def __post_init__(self) -> None:
        if self.name == DEFAULT_SCENARIO:
            self.scenario.check_needs_no_request()

    @property
    def is_published(self) -> bool:
        return self.scenario.publish or self.name == DEFAULT_SCENARIO

    @property
    def history(self) -> tuple[Revision, ...]:
        """Its latest changes, oldest first."""
        return (*self.earlier, Revision(self.revision, self.changed_at)) if self.revision else ()

    def revised(self, scenario: Scenario | None, now: float) -> "StoredScenario":
        """None deletes it, or resets `default`."""
        keys, is_default = scenario or Scenario(), self.name == DEFAULT_SCENARIO
        return StoredScenario(
            *(self.name, keys, self.revision + 1, now, self.history[-MAX_HISTORY:]),
            is_deleted=scenario is None and not is_default,
            has_topic=self.has_topic or (keys.publish and not is_default),
        )

    def origin(self, user_id: str | None) -> ListOrigin:
        """With no user there is no variant: the list has the scenario's own keys."""
        variant = None if user_id is None else self._variant_of(user_id)
        return ListOrigin(self.name, self.revision, variant)

    def by_origin(self, user_ids: Iterable[str]) -> dict[ListOrigin, list[str]]:
        """The users in groups, each of which can be ranked as a batch."""
        groups = defaultdict(list)
        for user_id in user_ids:
            groups[self._variant_of(user_id)].append(user_id)
        return {ListOrigin(self.name, self.revision, name): ids for name, ids in groups.items()}

    def _variant_of(self, user_id: str) -> str | None:
        """Weighted rendezvous hashing, so that raising a share moves users only into it."""
        draws = [
            (-math.log(_uniform(f"{self.name}.{name}.{user_id}")) / variant.share, name)
            for name, variant in self.scenario.variants.items()
            if variant.share
        ]
        return min(draws)[1] if draws else None


def _uniform(text: str) -> float:
    """In (0, 1]. Users' variants depend on it, so it must never change."""
    return (xxh3_64_intdigest(text.encode()) + 1) / 2**64


_UNCHANGED_DEFAULT = StoredScenario(DEFAULT_SCENARIO, Scenario())


class Scenarios:
    """A view of a deployment's stored scenarios. `default` always exists."""

    def __init__(self, stored: Mapping[str, StoredScenario]) -> None:
        self._stored = stored

    @property
    def default(self) -> StoredScenario:
        return self._stored.get(DEFAULT_SCENARIO, _UNCHANGED_DEFAULT)

    def get(self, name: str) -> StoredScenario | None:
        stored = self.default if name == DEFAULT_SCENARIO else self._stored.get(name)
        return None if stored is None or stored.is_deleted else stored

    def all(self, with_deleted: bool = False) -> dict[str, StoredScenario]:
        """`default` first, and the rest by name."""
        every = {DEFAULT_SCENARIO: self.default} | dict(sorted(self._stored.items()))
        return {name: s for name, s in every.items() if with_deleted or not s.is_deleted}

    def changes(
        self, wanted: Mapping[str, Scenario | None], now: float
    ) -> dict[str, StoredScenario]:
        """What to store so that these hold. None deletes one."""
        before, changed = self.all(with_deleted=True), {}
        for name, scenario in wanted.items():
            if (current := self.get(name)) is None and scenario is None:
                raise InvalidRecord(f"there is no scenario {name!r:.80}")
            if len(msgspec.json.encode(scenario)) > MAX_SCENARIO_BYTES:
                raise InvalidRecord(f"{name} is over {MAX_SCENARIO_BYTES:,} bytes", "too_large")
            after = before.get(name, StoredScenario(name, Scenario())).revised(scenario, now)
            if current is None or after.is_deleted or after.scenario != current.scenario:
                changed[name] = after
        live = Scenarios(before | changed).all().values()
        if len(live) > MAX_SCENARIOS or sum(s.is_published for s in live) > MAX_PUBLISHED:
            limits = f"{MAX_SCENARIOS:,} scenarios, and {MAX_PUBLISHED} published ones"
            raise InvalidRecord(f"there may be {limits}, counting `default`", "too_many")
        return changed


def check_scenario_name(name: str) -> str:
    try:
        msgspec.convert(name, ScenarioName)
    except msgspec.ValidationError:
        raise InvalidRecord(
            f"{name!r:.80} cannot name a scenario: use 1 to 64 letters, digits, `_` and `-`, "
            "starting with a letter or a digit"
        ) from None
    return name


def scenarios_from_toml(text: str) -> dict[str, Scenario]:
    """Each table is a scenario.

    >>> scenarios_from_toml("[home]\\nk = 20")["home"].k
    20
    """
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidRecord(f"not valid TOML: {error}") from None
    except RecursionError:
        raise InvalidRecord("the TOML is nested too deeply") from None
    scenarios = {}
    for name, table in tables.items():
        check_scenario_name(name)
        if not isinstance(table, dict):
            raise InvalidRecord(f"`{name}` must be under the name of a scenario, such as [home]")
        try:
            scenarios[name] = StoredScenario(name, msgspec.convert(table, Scenario)).scenario
        except (InvalidRecord, msgspec.ValidationError) as error:
            raise InvalidRecord(f"[{name}]: {error}") from None
    return scenarios
