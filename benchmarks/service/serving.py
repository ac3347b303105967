"""What a list costs over HTTP: with many clients, and straight after an event."""

import asyncio
import re
from collections.abc import Iterator
from itertools import count, islice
from urllib.parse import urlsplit

import msgspec
import uvloop

from benchmarks import workload
from benchmarks.service.rig import Rig, Servers
from benchmarks.service.throughput import HISTORY_EVENTS
from benchmarks.tables import print_head, print_row
from palate.records import Event
from tests.harness.deployment import WorkerProcess

ITEMS, LISTS, EVENTS = 10_000, 60_000, 3_000
CLIENTS = 32


def serving(servers: Servers, items: int = ITEMS) -> None:
    with servers.rig() as rig:
        rig.send("items", workload.items(items))
        events = workload.events(items)
        rig.log(sorted(islice(events, HISTORY_EVENTS), key=lambda event: event.user_id))
        worker = rig.deployment.start_worker()
        rig.deployment.settle(900)

        print_head(f"Lists over HTTP, on {items:,} items.", "Clients", "Lists per CPU-second")
        for clients, lists in (1, LISTS // 20), (CLIENTS, LISTS):
            print_row(clients, f"{lists_per_cpu_second(rig, worker, clients, lists):,.0f}")
        caption = "One event in and its fresh list out, with one client, in milliseconds."
        print_head(caption, "Worker's CPU", "Redis's", "Kafka's", "All three", "Elapsed")
        event_to_list(rig, worker, islice(events, EVENTS))  # until Kafka's JVM has compiled it
        *cpu, elapsed = event_to_list(rig, worker, islice(events, EVENTS))
        print_row(*cpu, sum(cpu), elapsed)


def lists_per_cpu_second(rig: Rig, worker: WorkerProcess, clients: int, lists: int) -> float:
    paths = (f"/v1/users/u{number % workload.USERS}/recommendations" for number in count())
    start = rig.read_meters(worker, "recommendations")
    uvloop.run(_ask(worker, (_request("GET", path) for path in islice(paths, lists)), clients))
    return lists / rig.read_meters(worker, "recommendations").since(start).cpu_seconds


def event_to_list(rig: Rig, worker: WorkerProcess, events: Iterator[Event]) -> list[float]:
    """For each event, the milliseconds of `Rig.clocks`."""
    requests = [_request("POST", "/v1/events?wait=true", msgspec.json.encode(e)) for e in events]
    before = rig.clocks(worker)
    uvloop.run(_ask(worker, iter(requests), 1))
    taken = (now - then for now, then in zip(rig.clocks(worker), before, strict=True))
    return [1000 * seconds / len(requests) for seconds in taken]


def _request(method: str, path: str, body: bytes = b"") -> bytes:
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n"
    if body:
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    return f"{head}\r\n".encode() + body


async def _ask(worker: WorkerProcess, requests: Iterator[bytes], clients: int) -> None:
    """Each client waits for a full list before it asks again. A library's would cost more CPU."""
    url = urlsplit(worker.url)

    async def client() -> None:
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
        for request in requests:
            writer.write(request)
            length = re.search(rb"Content-Length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            assert length
            body = await reader.readexactly(int(length[1]))
            assert body.count(b'"score"') == 10, body
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
