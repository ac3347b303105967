"""Lists of every kind, scenarios and changes, on items with attributes and embeddings."""

import random
from collections.abc import Iterable, Iterator
from itertools import count, cycle, islice

from msgspec.json import encode

from benchmarks import workload
from benchmarks.service.features import samples
from benchmarks.service.features.meters import Figures, WorkerMeter, print_sizes
from benchmarks.service.features.samples import LISTS, RULES
from benchmarks.service.rig import Rig, Servers
from palate.records import Event

SIZES = (10_000, 100_000)
USERS, SCENARIOS, PATCHES = 500, 100, 200
PUBLISHED = {"ruled": RULES, **{name: {"source": name} for name in ("popular", "related", "new")}}


def catalogs(servers: Servers, sizes: Iterable[int] = SIZES) -> None:
    caption = f"Items with ten attributes and embeddings of {samples.DIMENSIONS} numbers."
    print_sizes(servers, caption, {f"{size:,} items": size for size in sizes}, _figures)


def _figures(rig: Rig, size: int) -> Figures:
    rig.send("items", samples.products(size))
    meter = WorkerMeter(rig)
    yield "Start", meter.start()
    events = workload.events(size, USERS)
    rig.send("events", sorted(islice(events, USERS * workload.HISTORY), key=lambda e: e.user_id))
    rig.deployment.settle(900)
    yield from _lists(meter, size)
    yield from _items(rig, meter, size)
    yield from _events(rig, meter, events)
    yield "Command: `recommend --where`", meter.command("recommend", "u1", "--where", "price < 9")
    yield "Command: `scenarios list`", meter.command("scenarios", "list")
    yield "Peak memory", meter.peak_memory()


def _lists(meter: WorkerMeter, size: int) -> Figures:
    rng, path = random.Random(workload.SEED), "/v1/recommendations"

    def of_users(keys: Iterable[dict]) -> Iterator[tuple[str, bytes]]:
        return ((path, encode(own | {"user_id": f"u{n % USERS}"})) for n, own in enumerate(keys))

    yield "HTTP: the first use of five attributes", meter.once(path, encode(RULES))
    for what, keys in LISTS.items():
        yield f"HTTP: {what}", meter.each(of_users(keys(rng, size) for _ in count()))
    for number in range(SCENARIOS):
        scenario = RULES | {"where": f"price < {10 + number} and brand != 'brand{number}'"}
        meter.ask(f"/v1/scenarios/s{number}", encode(scenario), "PUT")
        meter.ask(path, encode({"scenario": f"s{number}"}))  # Its first use tests every item.
    in_turn = cycle({"scenario": f"s{number}"} for number in range(SCENARIOS))
    yield f"HTTP: {SCENARIOS} scenarios in turn", meter.each(of_users(in_turn))


def _items(rig: Rig, meter: WorkerMeter, size: int) -> Figures:
    yield "HTTP: the first search of titles", meter.once("/v1/items?q=no+such+title")
    yield "HTTP: a search of titles", meter.each((f"/v1/items?q=library+{n}x",) for n in count())
    yield "HTTP: an item", meter.each((f"/v1/items/{97 * n % size}",) for n in count())

    def patch_and_list() -> None:
        for number in range(PATCHES):
            patch = {"attributes": {"price": number / 7, "brand": f"new{number}"}}
            meter.ask(f"/v1/items/{41 * number}", encode(patch), "PATCH")
            meter.ask(f"/v1/users/u{number}/recommendations?scenario=s0")
        rig.deployment.settle(900)

    yield "HTTP: a patch, and a list by its rules", meter.of(patch_and_list, PATCHES)
    yield "HTTP: a user's export", meter.each((f"/v1/users/u{n}/export",) for n in count())


def _events(rig: Rig, meter: WorkerMeter, events: Iterator[Event]) -> Figures:
    def per_event(some: Iterable[Event]) -> str:
        return meter.drained("events", list(islice(some, 2 * USERS)))

    yield "Topics: an event, to its list", per_event(events)
    rig.send("events", (Event(f"visitor{n}", "read", str(n)) for n in range(2 * USERS)))
    rig.deployment.settle(900)
    merges = (Event(f"u{n % USERS}", "merge", from_user_id=f"visitor{n}") for n in count())
    yield "Topics: a merge", per_event(merges)
    for name, keys in PUBLISHED.items():
        meter.ask(f"/v1/scenarios/{name}", encode(keys | {"publish": True}), "PUT")
    rig.deployment.settle(900)
    yield f"Topics: an event, with {len(PUBLISHED)} more published scenarios", per_event(events)
