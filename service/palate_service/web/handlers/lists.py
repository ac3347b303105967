"""Lists of every kind, computed now."""

import asyncio
import time
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import asdict, force_setattr, replace

from palate.recommend.catalog import Catalog
from palate.recommend.lists.list_ids import ListOrigin, ScenarioName
from palate.recommend.lists.scenarios import DEFAULT_SCENARIO, Scenario, StoredScenario
from palate.recommend.lists.spec import Ids, ListRequest, ListSpec, Offset, PlainKeys
from palate.recommend.profile import Profile
from palate.records import Because, Filters, Id, InvalidRecord, Recommendation, Record
from palate_service.web.backend import Backend
from palate_service.web.handlers.profiles import check_known
from palate_service.web.schemas import OneItem, OneUser, Titled

# A request's conditions run on the loop that makes every list. This is about half a second.
MAX_WORK = 2_000_000
NO_SCENARIO = StoredScenario(DEFAULT_SCENARIO, Scenario())

ScenarioKey = Annotated[ScenarioName | None, Meta(description="Take keys from this scenario")]


class ListFilters(Filters, frozen=True, forbid_unknown_fields=True):
    """Which items the list may hold, on top of the filters in the settings."""


class UrlKeys(PlainKeys, frozen=True, kw_only=True):
    scenario: ScenarioKey = None
    offset: Offset = 0
    candidates: Annotated[Ids | None, Meta(description="Rank exactly these")] = None


class InContext(Struct, frozen=True):
    item_ids: Annotated[Ids, Meta(description="The page or the cart")] = ()


class ForUser(Struct, frozen=True):
    user_id: Annotated[str | None, Meta(description="Leave out what this user has met")] = None


class AnyList(ListRequest, frozen=True, kw_only=True):
    """Every key is optional."""

    user_id: Id | None = None
    scenario: Annotated[
        ScenarioName | Scenario | None, Meta(description="Its name, or to try one, its keys")
    ] = None
    filters: ListFilters = field(default_factory=ListFilters)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.user_id is not None:
            force_setattr(self, "user_id", str(self.user_id))


class TitledBecause(Because):
    """What contributed most to a recommendation: a met item, a trend, or being new."""

    title: str | None = None


class Place(Titled):
    """One place in a list."""

    score: float
    because: TitledBecause | None = None
    fields: Annotated[dict[str, Any] | None, Meta(description="By `include`")] = None


class TitledList(Record, kw_only=True):
    user_id: str | None = None
    items: list[Place]
    list_id: Annotated[str, Meta(description="To send with impressions and clicks")]
    scenario: str
    variant: str | None


class SimilarItems(TitledList, kw_only=True):
    item_id: str
    title: str | None


class _Wanted(Struct):
    user_id: str
    request: AnyList  # with no user of its own
    scenario: Scenario
    origin: ListOrigin  # with the user's variant


async def user_list(
    backend: Backend, user: OneUser, context: InContext, keys: UrlKeys, filters: ListFilters
) -> TitledList:
    """A user's list, computed now. An unknown user is treated as a new one."""
    return await _list_for(backend, user.user_id, _request(context, keys, filters))


@lru_cache(maxsize=64)
def _request(context: InContext, keys: UrlKeys, filters: ListFilters) -> AnyList:
    """Most URLs differ only in their user, and checking a request costs more than finding it."""
    return AnyList(**asdict(context), **asdict(keys), filters=filters)


async def similar_items(
    backend: Backend, item: OneItem, user: ForUser, keys: UrlKeys, filters: ListFilters
) -> SimilarItems:
    """The items that are most like this one, or that another `source` gives for it."""
    request = AnyList(**asdict(user), **asdict(keys), filters=filters)
    return await item_list(backend, item, request)


async def item_list(backend: Backend, item: OneItem, request: AnyList) -> SimilarItems:
    """As the GET route, with any keys. The item takes the place of `item_ids`."""
    catalog = (await backend.recommender()).catalog
    check_known(catalog, item.item_id)
    request = replace(request, item_ids=(item.item_id,))
    if not (request.scenario and _scenario_of(backend, request).scenario.source):
        request = replace(request, source=request.source or "similar")
    found = await any_list(backend, request)
    return SimilarItems(**asdict(found), item_id=item.item_id, title=catalog.title(item.item_id))


async def any_list(backend: Backend, request: AnyList) -> TitledList:
    """A list for a user, a context of items, both or neither. Nothing is stored."""
    if request.user_id is None:
        stored = _scenario_of(backend, request)
        await _build_columns(backend, request, stored.scenario)
        recommender = await backend.recommender()
        places = recommender.visitor_list(_spec(backend, request, stored.scenario), time.time())
        return titled_list(recommender.catalog, None, places, stored.origin(None))
    most = backend.context.settings.limits.max_id_bytes
    if not 0 < len(request.user_id.encode()) <= most:
        raise InvalidRecord(f"`user_id` must be 1 to {most} bytes long (max_id_bytes)")
    return await _list_for(backend, str(request.user_id), replace(request, user_id=None))


async def _list_for(backend: Backend, user_id: str, request: AnyList) -> TitledList:
    stored = _scenario_of(backend, request)
    await _build_columns(backend, request, stored.scenario)  # first, or a whole batch would wait
    wanted = _Wanted(user_id, request, stored.scenario, stored.origin(user_id))
    return await backend.batched(_users_lists)(wanted)


async def _users_lists(backend: Backend, wanted: list[_Wanted]) -> list[TitledList | Exception]:
    """Users who ask for the same kind of list are ranked together, which is far cheaper."""
    kinds = [msgspec.msgpack.encode((each.request, each.origin)) for each in wanted]
    found: dict[tuple[bytes, str], TitledList | Exception] = {}
    alike: dict[bytes, tuple[_Wanted, dict[str, Profile]]] = {}
    users = await backend.users([each.user_id for each in wanted])
    for each, kind, user in zip(wanted, kinds, users, strict=True):
        if isinstance(user, Exception):
            found[kind, each.user_id] = user
        else:
            _, profiles = alike.setdefault(kind, (each, {}))
            profiles[each.user_id] = user.profile if user else Profile()
    for kind, (first, profiles) in alike.items():
        if found:
            await asyncio.sleep(0)  # so that many unlike requests do not hold up the agents
        try:
            lists = await _ranked(backend, first, profiles)
            found |= {(kind, user_id): listed for user_id, listed in lists.items()}
        except Exception as error:
            found |= {(kind, user_id): error for user_id in profiles}
    return [found[kind, each.user_id] for each, kind in zip(wanted, kinds, strict=True)]


async def _ranked(
    backend: Backend, kind: _Wanted, profiles: dict[str, Profile]
) -> dict[str, TitledList]:
    recommender = await backend.recommender()
    spec = _spec(backend, kind.request, kind.scenario, kind.origin.variant)
    lists = recommender.lists([*profiles.values()], spec, time.time())
    return {
        user_id: titled_list(recommender.catalog, user_id, places, kind.origin)
        for user_id, places in zip(profiles, lists.items, strict=True)
    }


async def check_request(backend: Backend, request: AnyList) -> None:
    """Refuse what `any_list` would."""
    await backend.recommender()
    stored = _scenario_of(backend, request)
    _spec(backend, request, stored.scenario, stored.origin(request.user_id).variant)


async def _build_columns(backend: Backend, request: AnyList, scenario: Scenario) -> None:
    items = backend.context.items
    for keys in (request, *scenario.with_variants):
        if keys.where or keys.boosts or keys.max_per:
            await items.build_columns(n for n in keys.names if n in items.catalog.attributes)


def _spec(
    backend: Backend, request: AnyList, scenario: Scenario, variant: str | None = None
) -> ListSpec:
    """The list that a request asks for, or the reason to refuse it."""
    settings, recommender = backend.context.settings, backend.context.recommender
    spec = scenario.spec(settings.top_k, settings.filters & request.filters, request, variant)
    recommender.check_names(request)
    recommender.ranking_for(spec.source, spec.ranking)
    is_inline = isinstance(request.scenario, Scenario)
    if is_inline or request.where or request.boosts or request.params:
        spec = replace(spec, max_work=MAX_WORK)
    return spec


def _scenario_of(backend: Backend, request: AnyList) -> StoredScenario:
    if isinstance(request.scenario, Scenario):
        backend.context.check_scenario(request.scenario)
        return StoredScenario("preview", request.scenario)
    if not (request.scenario or request.takes_default_scenario):
        return NO_SCENARIO
    return backend.scenario(request.scenario or DEFAULT_SCENARIO)


def titled_list(
    catalog: Catalog, user_id: str | None, places: list[Recommendation], origin: ListOrigin
) -> TitledList:
    title, items = catalog.title, []
    for place in places:
        because = None
        if cause := place.because:
            because = TitledBecause(cause.kind, cause.item_id, title(cause.item_id or ""))
        items.append(Place(place.item_id, title(place.item_id), place.score, because, place.fields))
    return TitledList(
        user_id=user_id,
        items=items,
        list_id=origin.list_id_of(places),
        scenario=origin.scenario,
        variant=origin.variant,
    )
