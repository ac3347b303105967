"""Lists of every kind, computed now."""

import time
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, force_setattr, replace

from palate.recommend.catalog import Catalog
from palate.recommend.profile import Profile
from palate.recommend.recommender import Recommender
from palate.recommend.scenarios import (
    DEFAULT_SCENARIO,
    ListOrigin,
    Scenario,
    ScenarioName,
    StoredScenario,
)
from palate.recommend.spec import Ids, ListRequest, ListSpec, Offset, PlainKeys
from palate.records import Because, Filters, Id, InvalidRecord, Recommendation, Record
from palate_service.web.backend import Backend
from palate_service.web.queries import check_known, profile_or_new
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


async def user_list(
    backend: Backend, user: OneUser, context: InContext, keys: UrlKeys, filters: ListFilters
) -> TitledList:
    """A user's list, computed now. An unknown user is treated as a new one."""
    given = asdict(user) | asdict(context) | asdict(keys)
    return await any_list(backend, AnyList(**given, filters=filters))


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
        return await list_for(backend, request, None)
    most = backend.context.settings.limits.max_id_bytes
    if not 0 < len(request.user_id.encode()) <= most:
        raise InvalidRecord(f"`user_id` must be 1 to {most} bytes long (max_id_bytes)")
    return await list_for(backend, request, await profile_or_new(backend, request.user_id))


async def list_for(backend: Backend, request: AnyList, profile: Profile | None) -> TitledList:
    recommender = await backend.recommender()
    origin, spec = plan(backend, recommender, request)
    await backend.context.items.build_columns(spec.names)
    if profile is None:
        places = (await backend.recommender()).visitor_list(spec, time.time())
    else:
        places = await backend.ranked((profile, spec))
    return TitledList(
        user_id=request.user_id,
        items=[_titled(recommender.catalog, place) for place in places],
        list_id=origin.list_id_of(places),
        scenario=origin.scenario,
        variant=origin.variant,
    )


def plan(
    backend: Backend, recommender: Recommender, request: AnyList
) -> tuple[ListOrigin, ListSpec]:
    """The list that a request asks for, or the reason to refuse it."""
    settings, stored = backend.context.settings, _scenario_of(backend, request)
    origin, filters = stored.origin(request.user_id), settings.filters & request.filters
    spec = stored.scenario.spec(settings.top_k, filters, request, origin.variant)
    recommender.check_names(request)
    recommender.ranking_for(spec.source, spec.ranking)
    is_inline = isinstance(request.scenario, Scenario)
    if is_inline or request.where or request.boosts or request.params:
        spec = replace(spec, max_work=MAX_WORK)
    return origin, spec


def _scenario_of(backend: Backend, request: AnyList) -> StoredScenario:
    if isinstance(request.scenario, Scenario):
        backend.context.check_scenario(request.scenario)
        return StoredScenario("preview", request.scenario)
    if not (request.scenario or request.takes_default_scenario):
        return NO_SCENARIO
    return backend.scenario(request.scenario or DEFAULT_SCENARIO)


def _titled(catalog: Catalog, place: Recommendation) -> Place:
    because = None
    if cause := place.because:
        because = TitledBecause(cause.kind, cause.item_id, catalog.title(cause.item_id or ""))
    return Place(place.item_id, catalog.title(place.item_id), place.score, because, place.fields)
