"""What impressions cost beside reads."""

from collections.abc import Iterator
from itertools import islice

from benchmarks import workload
from benchmarks.service.rig import Servers
from benchmarks.service.throughput import drain
from benchmarks.tables import print_head, print_row
from palate.recommend.lists.list_ids import ListOrigin
from palate.recommend.users.impressions import MAX_SHOWN
from palate.records import Event

CATALOG, USERS, ROUNDS, PLACES = 10_000, 5_000, 6, 10
EXPERIMENT = {"variants": {"a": {"share": 0.5}, "b": {"share": 0.5}}}


def impressions(servers: Servers) -> None:
    caption = f"Events per CPU-second of the worker and Redis, on {CATALOG:,} items."
    print_head(caption, "Events", "Impressions that each user has", "Rate")
    with servers.rig() as rig:
        rig.send("items", workload.items(CATALOG))
        worker, events = rig.deployment.start_worker(), workload.events(CATALOG, USERS)
        worker.request("/v1/scenarios/home", EXPERIMENT, "PUT")
        rig.send("events", sorted(islice(events, USERS * workload.HISTORY), key=_user))
        rig.deployment.settle(1800)

        def measure(what: str, held: str, stream: Iterator[Event]) -> None:
            seconds = drain(rig, worker, islice(stream, ROUNDS * USERS)).cpu_seconds
            print_row(what, held, f"{ROUNDS * USERS / seconds:,.0f}")

        measure("Reads", "None", events)
        measure(f"Impressions of {PLACES} items", "A few", _shown(PLACES))
        rig.send("events", islice(_shown(MAX_SHOWN), USERS))
        rig.deployment.settle(1800)
        measure(f"Impressions of {PLACES} items", f"{MAX_SHOWN} items", _shown(PLACES))
        measure("Reads", f"{MAX_SHOWN} items", events)


def _shown(places: int) -> Iterator[Event]:
    """Rounds of one impression per user. Items are as often shown as they are read."""
    item_ids = (event.item_id or "" for event in workload.events(CATALOG))
    while True:
        for user in range(USERS):
            yield impression(f"u{user}", list(islice(item_ids, places)), "home", "ab"[user % 2])


def impression(
    user_id: str, item_ids: list[str], scenario: str, variant: str, when: float | None = None
) -> Event:
    list_id = ListOrigin(scenario, 1, variant, "c" * PLACES).list_id
    return Event(user_id, "impression", timestamp=when, item_ids=item_ids, list_id=list_id)


def _user(event: Event) -> str:
    return event.user_id
