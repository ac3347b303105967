"""Reading and changing the scenarios topic."""

import time
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

from palate.recommend.lists.scenarios import Scenario, Scenarios, StoredScenario
from palate.times import iso_time
from palate_service.client import Client
from palate_service.stream.reader import read_topic
from palate_service.stream.table import Table


class ShownRevision(Struct, frozen=True):
    revision: int
    changed_at: str


class ShownScenario(Scenario, frozen=True, kw_only=True):
    """A scenario's keys. A PUT ignores the last four fields, so an answer can be sent back."""

    name: str | None = None
    revision: int | None = None
    changed_at: str | None = None
    history: Annotated[
        tuple[ShownRevision, ...] | None, Meta(description="The latest changes, oldest first")
    ] = None


def shown(stored: StoredScenario) -> ShownScenario:
    history = tuple(ShownRevision(r.revision, iso_time(r.changed_at)) for r in stored.history)
    changed_at = history[-1].changed_at if history else None
    about = {"name": stored.name, "revision": stored.revision, "changed_at": changed_at}
    keys: dict[str, Any] = asdict(stored.scenario) | about
    return ShownScenario(**keys, history=history)


async def read_scenarios(client: Client) -> Scenarios:
    table = Table(StoredScenario)
    table.apply([record async for record in read_topic(client.cluster, client.topics.scenarios)])
    return Scenarios(table.values)


async def write_scenarios(
    client: Client, current: Scenarios, wanted: Mapping[str, Scenario | None]
) -> dict[str, StoredScenario]:
    """None deletes one. Returns those that changed. If any is refused, none is written."""
    changed = current.changes(wanted, time.time())
    await client.inputs.send(client.topics.scenarios, changed.items())
    return changed
