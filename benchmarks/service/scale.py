"""Memory and start-up time: a big catalog, a big backlog, many labels, a user in Redis."""

import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmarks import workload
from benchmarks.service.rig import Reading, Rig, Servers
from benchmarks.service.throughput import drain, serve_history, sms_labels, with_history
from palate.records import Event
from tests.harness.deployment import WorkerProcess, eventually

MILLION = 1_000_000
BIG_CATALOGS = (
    ("1,000,000 items", MILLION, None),
    ("20,000 articles of 800 words", 20_000, 800),
    ("200,000 articles of 800 words", 200_000, 800),
)


class BigCatalog(NamedTuple):
    ranking: str
    ready_seconds: float
    peak_megabytes: float
    warm: Reading


def big_catalog(servers: Servers, size: int, words: int | None) -> Iterator[BigCatalog]:
    """The blend goes first, because it must learn from the history. Profiles serve both."""
    with servers.rig() as rig:
        rig.send("items", workload.items(size, words))
        events = workload.events(size)
        for ranking in ("blend", "content"):
            worker, ready_seconds = _timed_start(rig, ranking=ranking)
            if ranking == "blend":
                serve_history(rig, events)
            warm = drain(rig, worker, islice(events, workload.USERS))
            yield BigCatalog(ranking, ready_seconds, _megabytes(worker, "VmHWM"), warm)
            worker.stop()


def restart_seconds(servers: Servers) -> float:
    """From starting the process to the first list, at 64,000 items."""
    with servers.rig() as rig:
        worker, events = with_history(rig, 64_000)
        worker.stop()
        rig.send("events", islice(events, 1))
        before, started = rig.deployment.published("recommendations"), time.monotonic()
        worker = rig.deployment.start_worker(wait=False)
        first = rig.wait_for(worker, "recommendations", lambda now: now.outputs > before)
        return first.seconds - started


def backlog_megabytes(servers: Servers) -> list[float]:
    """The worker's memory after each tenth of a backlog of a million events."""
    with servers.rig() as rig:
        rig.send("items", workload.items(10_000))
        rig.send("events", islice(workload.events(10_000), MILLION))
        worker = rig.deployment.start_worker(wait=False)
        sizes = []
        for tenth in range(1, 10):
            rig.wait_for(
                worker, "recommendations", lambda now, n=tenth: now.outputs > n * MILLION / 10
            )
            sizes.append(_megabytes(worker, "VmRSS"))
        rig.deployment.settle(900)
        return [*sizes, _megabytes(worker, "VmRSS")]


def redis_bytes_per_user(servers: Servers) -> float:
    """For users with 50 events, each on a different item."""
    with servers.rig(ranking="content") as rig:
        rig.send("items", workload.items(10_000))
        rig.deployment.start_worker()
        users = range(workload.USERS)
        rig.send(
            "events",
            (Event(f"u{u}", "read", str((u + 97 * n) % 10_000)) for n in range(50) for u in users),
        )
        rig.deployment.settle(900)
        keys = rig.redis.scan_iter(f"{rig.deployment.settings['prefix']}:users:*")
        return sum(rig.redis.memory_usage(key, samples=0) for key in keys) / workload.USERS


def many_labels(servers: Servers) -> tuple[float, float]:
    """Seconds until ready, and peak megabytes, with a million labels in the topic."""
    labels = (
        msgspec.structs.replace(label, message_id=str(n), text=f"{label.text} w{n}")
        for n, label in enumerate(islice(cycle(sms_labels()), MILLION))
    )
    with servers.rig() as rig:
        rig.send("labels", labels)
        worker, seconds = _timed_start(rig)
        return seconds, _megabytes(worker, "VmHWM")


def _timed_start(rig: Rig, **settings: object) -> tuple[WorkerProcess, float]:
    started = time.monotonic()
    worker = rig.deployment.start_worker(wait=False, **settings)
    eventually(worker.is_ready, 900)
    return worker, time.monotonic() - started


def _megabytes(worker: WorkerProcess, measure: str) -> float:
    lines = Path(f"/proc/{worker.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(measure)) / 1024
