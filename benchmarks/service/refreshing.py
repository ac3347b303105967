"""Hiding an item that is in every published list, and one that is in none."""

import time
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from benchmarks import workload
from benchmarks.service import latency
from benchmarks.service.rig import Reading, Rig, Servers
from benchmarks.tables import print_head, print_row
from palate.records import Event, Item
from tests.harness.deployment import WorkerProcess

ITEMS, USERS, HISTORY = 64_000, 2_000_000, 5
EVENTS_PER_SECOND = 1000
PINS = [{"item_id": "first", "position": 1}, {"item_id": "second", "position": 2}]


def refreshing(servers: Servers, users: int = USERS, items: int = ITEMS) -> None:
    """Two items are pinned in every list, and a third is too dull to be in any."""
    with servers.rig() as rig:
        rig.send("items", [*workload.items(items), *map(Item, ("first", "second", "unlisted"))])
        worker, events = rig.deployment.start_worker(), workload.events(items, users)
        rig.deployment.settle(900)
        worker.request("/v1/scenarios/default", {"pins": PINS}, "PUT")
        rig.log(_histories(items, users))
        rig.deployment.settle(7200)

        columns = "In", "Lists", "Seconds", "CPU-seconds", "Lists a second"
        print_head(f"Hiding an item, with {users:,} users.", *columns)
        for item_id, where in ("unlisted", "No list"), ("first", "Every list"):
            taken = hide(rig, worker, item_id)
            seconds = f"{taken.seconds:.1f}", f"{taken.cpu_seconds:.1f}"
            print_row(
                where, f"{taken.outputs:,}", *seconds, f"{taken.outputs / taken.seconds:,.0f}"
            )

        columns = "Beside", "p50 ms", "p99 ms", "Lists refreshed a second"
        print_head(f"{EVENTS_PER_SECOND:,} live events a second.", *columns)
        for beside, hidden in ("Nothing", []), ("Refreshing", [Item("second", available=False)]):
            rig.send("items", hidden)
            start, sent = (
                rig.read_meters(worker, "recommendations"),
                rig.deployment.published("events"),
            )
            waits = latency.measure(rig, events, EVENTS_PER_SECOND, [])
            taken = rig.read_meters(worker, "recommendations").since(start)
            refreshed = max(0, taken.outputs - (rig.deployment.published("events") - sent))
            print_row(
                beside, *(f"{wait:.1f}" for wait in waits), f"{refreshed / taken.seconds:,.0f}"
            )


def hide(rig: Rig, worker: WorkerProcess, item_id: str) -> Reading:
    """Until `palate status --wait` returns."""
    start = rig.read_meters(worker, "recommendations")
    rig.send("items", [Item(item_id, available=False)])
    time.sleep(1)
    while "palate_sweep_users_left 0.0" not in worker.request("/metrics")[1]:
        time.sleep(0.5)  # polling `status` all along would take a share of the processors
    rig.deployment.settle()
    return rig.read_meters(worker, "recommendations").since(start)


def _histories(items: int, users: int) -> Iterator[Event]:
    """A user at a time, so that each gets one list. With ids, as `latency.measure` reads those."""
    for number, event in enumerate(islice(workload.events(items), HISTORY * users)):
        yield replace(event, user_id=f"u{number // HISTORY}", event_id=str(number))
