"""Rebuilding Redis and the blend from the event log, after Redis has lost everything."""

import time
from collections.abc import Iterator
from itertools import islice, pairwise

import psutil

from benchmarks import workload
from benchmarks.service.rig import Servers
from benchmarks.tables import print_head, print_row
from palate.records import Event

ITEMS, EVENTS = 64_000, 10_000_000
STAGES = 5


def rebuilding(servers: Servers, events: int = EVENTS) -> None:
    """The log was all acknowledged, and its training batches have expired."""
    with servers.rig() as rig:
        rig.send("items", workload.items(ITEMS))
        rig.log(islice(_in_cohorts(), events))
        rig.skip_to_the_end("recommender", "event-log")
        rig.skip_to_the_end("eraser", "event-log")
        worker, started = rig.deployment.start_worker(wait=False), time.monotonic()
        process, megabytes = psutil.Process(worker.process.pid), []
        while not worker.is_ready():
            megabytes.append(process.memory_info().rss >> 20)
            time.sleep(0.5)
        seconds, (own, redis, *_) = time.monotonic() - started, rig.clocks(worker)
        users = rig.deployment.settle()["users"]
        assert users >= events // workload.HISTORY, worker.log
        assert "The rebuilt blend has learned" in worker.log, worker.log

    cuts = [len(megabytes) * stage // STAGES for stage in range(STAGES + 1)]
    peaks = (max(megabytes[start:end]) for start, end in pairwise(cuts))
    columns = "Seconds until ready", "Worker's CPU", "Redis's", "Peak MB in each fifth"
    print_head(f"{events:,} events of {users:,} users, on {ITEMS:,} items.", *columns)
    print_row(*(f"{each:.0f}" for each in (seconds, own, redis)), " ".join(map(str, peaks)))


def _in_cohorts() -> Iterator[Event]:
    """Once the workload's users have had their history, others take their places."""
    for number, event in enumerate(workload.events(ITEMS)):
        event.user_id += f"-{number // (workload.USERS * workload.HISTORY)}"
        yield event
