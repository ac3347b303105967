"""Long histories and long messages, through the topics and over HTTP."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count

import msgspec
from confluent_kafka import Consumer

from benchmarks import workload
from benchmarks.service.features import samples
from benchmarks.service.features.meters import asking, milliseconds
from benchmarks.service.rig import Rig, Servers
from benchmarks.tables import print_growth, print_head
from palate.records import Event, Message
from tests.harness.deployment import WorkerProcess

CATALOG = 20_000
HISTORIES = (1_000, 10_000)
WORDS = (200, 2_000)
MESSAGES = 2_000


def long_histories(servers: Servers) -> None:
    caption = f"One user at alpha 1, on {CATALOG:,} items, in milliseconds."
    print_head(caption, "What", *(f"{size:,} events" for size in HISTORIES), "Growth")
    for ranking in ("blend", "content"):
        with servers.rig(alpha=1, ranking=ranking) as rig:
            rig.send("items", workload.items(CATALOG))
            worker = rig.deployment.start_worker()
            rig.deployment.settle()
            small, large = (_one_history(rig, worker, size) for size in HISTORIES)
        for what in small:
            print_growth(f"`{ranking}`: {what}", (small[what], large[what]))


def _one_history(rig: Rig, worker: WorkerProcess, size: int) -> dict[str, float]:
    user, numbers = f"reader{size}", count()
    with closing(rig.consumer_at_the_end()) as lists, asking(worker) as ask:
        _until_listed(rig, lists, user, numbers, 1)  # Both clients connect.
        started = time.perf_counter()
        _until_listed(rig, lists, user, numbers, size)
        return {
            "all the events, to the last list": (time.perf_counter() - started) * 1000,
            "one more event, to its list": milliseconds(
                _until_listed, rig, lists, user, numbers, 1
            ),
            "the list over HTTP": milliseconds(ask, f"/v1/users/{user}/recommendations"),
            "the profile over HTTP": milliseconds(ask, f"/v1/users/{user}/profile"),
        }


def _until_listed(rig: Rig, lists: Consumer, user: str, numbers: Iterator[int], size: int) -> None:
    """Send reads of new items, and wait for the list that reflects the last."""
    names = [str(next(numbers)) for _ in range(size)]
    rig.send("events", [Event(user, "read", name, event_id=name) for name in names])
    while record := lists.poll(120):
        if msgspec.json.decode(record.value())["event_id"] == names[-1]:
            return
    raise TimeoutError(f"no list came for {user}")


def tagging(servers: Servers) -> None:
    caption = "Tagging e-mails with 77 labels, in milliseconds a message."
    print_head(caption, "Interface", *(f"{words:,} words" for words in WORDS), "Growth")
    emails = [samples.emails(MESSAGES, words) for words in WORDS]
    with servers.rig() as rig:
        rig.send("labels", samples.queries(9_000))
        worker = rig.deployment.start_worker()
        rig.deployment.settle()
        with asking(worker) as ask:
            bodies = [msgspec.json.encode(each[0]) for each in emails]
            print_growth("HTTP", [milliseconds(ask, "/v1/classify", body) for body in bodies])
        print_growth("The topics, CPU time", [_tag_all(rig, worker, each) for each in emails])


def _tag_all(rig: Rig, worker: WorkerProcess, messages: Sequence[Message]) -> float:
    start = rig.read_meters(worker, "tags")
    rig.send("messages", messages)
    end = rig.wait_for(worker, "tags", lambda now: now.outputs >= start.outputs + len(messages))
    return 1000 / end.since(start).per_cpu_second
