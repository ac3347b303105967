"""Sending events, and waiting for the list that reflects them."""

import asyncio
import secrets
from contextlib import suppress
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from palate.recommend.betas import FORGET
from palate.recommend.users import User
from palate.records import Event, Filters, InvalidRecord
from palate_service.errors import Outage
from palate_service.web import lists, updates
from palate_service.web.backend import Backend
from palate_service.web.schemas import Accepted, Request

WAIT_SECONDS = 5
# Any worker may be the one to apply the event, so Redis is asked, less and less often.
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.002, 0.05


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
    lists.plan(backend, await backend.recommender(), request)  # to refuse before sending
    last.event_id = last.event_id or secrets.token_hex(8)
    answer = AcceptedEvents((await updates.post_events(backend, events)).accepted)
    with suppress(TimeoutError, Outage):  # an error would invite sending the events again
        async with asyncio.timeout(WAIT_SECONDS):
            user = await _once_applied(backend, last)
            answer.list = await lists.list_for(backend, request, user.profile)
    return answer


async def _once_applied(backend: Backend, event: Event) -> User:
    pause = FIRST_PAUSE_SECONDS
    while True:
        await asyncio.sleep(pause)
        user = await backend.user(event.user_id)
        if user and user.has_applied(event.event_id or "") and not user.awaited:
            return user
        pause = min(1.5 * pause, LONGEST_PAUSE_SECONDS)
