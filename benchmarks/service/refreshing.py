"""Hiding an item that is in every published list, and one that is in none."""

from itertools import islice

from msgspec.structs import replace

from benchmarks import workload
from benchmarks.service import latency
from benchmarks.service.rig import Servers
from benchmarks.tables import print_head, print_row
from palate.records import Item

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
        history = enumerate(islice(events, HISTORY * users))
        rig.send("events", (replace(event, event_id=str(number)) for number, event in history))
        rig.deployment.settle(7200)

        print_head(
            f"Hiding an item, with {users:,} users.", "In", "Lists", "Seconds", "CPU-seconds"
        )
        for item_id, where in ("unlisted", "No list"), ("first", "Every list"):
            start = rig.read_meters(worker, "recommendations")
            rig.send("items", [Item(item_id, available=False)])
            rig.deployment.settle(7200)
            taken = rig.read_meters(worker, "recommendations").since(start)
            seconds = f"{taken.seconds:.1f}", f"{taken.cpu_seconds:.1f}"
            print_row(where, f"{taken.outputs:,}", *seconds)

        print_head(f"{EVENTS_PER_SECOND:,} events a second.", "Beside", "p50 ms", "p99 ms")
        for beside, hidden in ("Nothing", []), ("Refreshing", [Item("second", available=False)]):
            rig.send("items", hidden)
            waits = latency.measure(rig, events, EVENTS_PER_SECOND, items, busy=False)
            print_row(beside, *(f"{wait:.1f}" for wait in waits))
