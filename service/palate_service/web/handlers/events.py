"""Sending events, and waiting for the list that reflects them."""

import asyncio
import secrets
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import asdict

from palate.recommend.lists.list_ids import parse_list_id
from palate.recommend.lists.scenarios import DEFAULT_SCENARIO
from palate.recommend.users.betas import FORGET
from palate.recommend.users.user import User
from palate.records import Event, Filters, InvalidRecord, Recommendations
from palate_service.awaited import Saved
from palate_service.errors import Outage
from palate_service.stream.records import partition_of
from palate_service.web.backend import Backend
from palate_service.web.handlers import lists, updates
from palate_service.web.schemas import Accepted, Request

WAIT_SECONDS = 5
# Another worker may be the one to apply the event, so Redis is asked, less and less often.
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.003, 0.05

_decode_list = msgspec.json.Decoder(Recommendations).decode


class Waiting(Request, frozen=True):
    wait: Annotated[bool, Meta(description="Answer with the user's list, once it is fresh")] = False
    scenario: lists.ScenarioKey = None


class AcceptedEvents(Accepted):
    """Kafka has the events. With `wait`, `list` reflects them, unless that took too long."""

    list: lists.TitledList | None = None


async def send_events(backend: Backend, waiting: Waiting, events: updates.Events) -> AcceptedEvents:
    """Send one event or an array of them. If any is invalid, none is sent."""
    if not waiting.wait:
        return AcceptedEvents((await updates.post_events(backend, events)).accepted)
    every = events if isinstance(events, list) else [events]
    if len({event.user_id for event in every}) != 1 or every[-1].type == FORGET:
        raise InvalidRecord("`wait` needs events of one user, which do not end in `forget`")
    last = every[-1]
    filters = lists.ListFilters(**asdict(last.filters or Filters()))
    request = lists.AnyList(user_id=last.user_id, scenario=waiting.scenario, filters=filters)
    await lists.check_request(backend, request)
    last.event_id = last.event_id or secrets.token_hex(8)
    with backend.context.awaited.watching(str(last.user_id)) as saves:
        answer = AcceptedEvents((await updates.post_events(backend, events)).accepted)
        with suppress(TimeoutError, Outage):  # an error would invite sending the events again
            async with asyncio.timeout(WAIT_SECONDS):
                saved = await _once_applied(backend, last, saves)
                published = _published(backend, saved, last, waiting.scenario or DEFAULT_SCENARIO)
                answer.list = published or await lists.any_list(backend, request)
    return answer


async def _once_applied(backend: Backend, event: Event, saves: asyncio.Queue[Saved]) -> Saved:
    partition = partition_of(str(event.user_id).encode(), backend.partitions)
    is_own = partition in backend.context.awaited.partitions
    pause = LONGEST_PAUSE_SECONDS if is_own else FIRST_PAUSE_SECONDS
    while True:
        user: User | None
        try:
            async with asyncio.timeout(pause):
                user, made = await saves.get()
        except TimeoutError:
            user, made = await backend.user(event.user_id), {}
        if user and user.has_applied(event.event_id or "") and not user.awaited:
            return Saved(user, made)
        pause = min(1.5 * pause, LONGEST_PAUSE_SECONDS)


def _published(
    backend: Backend, saved: Saved, event: Event, scenario: str
) -> lists.TitledList | None:
    """The list that the event caused, if it is the one that was asked for."""
    if not (value := saved.lists.get(scenario)) or saved.user.filters != event.filters:
        return None
    found = _decode_list(value)
    origin = parse_list_id(found.list_id or "")
    assert origin
    return lists.titled_list(backend.context.items.catalog, found.user_id, found.items, origin)
