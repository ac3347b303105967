"""What a command or a request costs."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from benchmarks.service.rig import Rig, Servers
from benchmarks.tables import print_head, print_row
from palate.records import InputRecord
from tests.harness.deployment import PALATE, Deployment, WorkerProcess, environment, eventually

# Linux starts a child's peak memory at its parent's size, so the parent must be small.
_METERING_PARENT = """
import resource, subprocess, sys, time
started = time.monotonic()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""
COSTS = "Seconds from start to exit (CPU-seconds), and peak memory."
REPEAT_SECONDS = 0.3
LEAST_REPEATS = 3
WORKER_COSTS = (
    "A figure in ms alone is the worker's CPU time for one. Seconds are by the clock, with "
    "CPU-seconds in brackets. `Holds up` is the longest that a health check waits meanwhile."
)

Ask = Callable[..., None]
Figures = Iterator[tuple[str, object]]  # what was measured, and the result


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f}), {self.peak_megabytes:,.0f} MB"


def cost_of(deployment: Deployment, *command: object) -> Cost:
    done = subprocess.run(
        [sys.executable, "-S", "-c", _METERING_PARENT, *map(str, command)],
        env=environment(**deployment.settings),
        cwd=deployment.folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return Cost(*map(float, done.stdout.split()))


@contextmanager
def asking(worker: WorkerProcess) -> Iterator[Ask]:
    """Requests on one connection, which must succeed. By default one with a body is a POST."""
    with closing(HTTPConnection(urlsplit(worker.url).netloc, timeout=60)) as connection:

        def ask(path: str, body: bytes | None = None, method: str | None = None) -> None:
            headers = {"Content-Type": "application/json"}
            connection.request(method or ("POST" if body else "GET"), path, body, headers)
            response = connection.getresponse()
            answer = response.read()
            assert response.status in (200, 202), answer

        yield ask


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    """The median of a few runs."""
    times: list[float] = []
    while len(times) < LEAST_REPEATS or sum(times) < REPEAT_SECONDS:
        started = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - started)
    return median(times) * 1000


def held_up(worker: WorkerProcess, path: str, body: bytes | None) -> tuple[float, float]:
    """The milliseconds that a request takes, and the longest wait of a health check beside it."""
    with asking(worker) as ask, asking(worker) as check, ThreadPoolExecutor() as pool:
        times = [time.perf_counter()]
        heavy = pool.submit(ask, path, body)
        while not heavy.done():
            check("/health/live")
            times.append(time.perf_counter())
        heavy.result()
    return (times[-1] - times[0]) * 1000, max(b - a for a, b in pairwise(times)) * 1000


class WorkerMeter:
    """One worker, and what things cost it, as the cells of a table."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._deployment = rig, rig.deployment

    def start(self) -> str:
        """Start the worker, in place of any that is running."""
        for worker in self._deployment.workers[-1:]:
            worker.stop()
        started = time.monotonic()
        self.worker = self._deployment.start_worker(wait=False)
        eventually(self.worker.is_ready, 900)
        figure = f"{time.monotonic() - started:.1f} s ({self._cpu_seconds():.1f})"
        self._deployment.settle(900)
        return figure

    def ask(self, *request: object) -> None:
        with asking(self.worker) as ask:
            ask(*request)

    def of(self, work: Callable[[], object], count: int) -> str:
        before = self._cpu_seconds()
        work()
        return f"{1000 * (self._cpu_seconds() - before) / count:,.2f} ms"

    def each(self, requests: Iterator[tuple]) -> str:
        """The mean of as many as fit in REPEAT_SECONDS of CPU time, after the first."""
        with asking(self.worker) as ask:
            ask(*next(requests))
            before, count = self._cpu_seconds(), 0
            while count < LEAST_REPEATS or self._cpu_seconds() - before < REPEAT_SECONDS:
                ask(*next(requests))
                count += 1
        return f"{1000 * (self._cpu_seconds() - before) / count:,.1f} ms"

    def once(self, path: str, body: bytes | None = None) -> str:
        taken, longest = held_up(self.worker, path, body)
        return f"{taken / 1000:.2f} s, and holds up {longest:,.0f} ms"

    def drained(self, topic: str, records: Sequence[InputRecord]) -> str:
        def send() -> None:
            self._rig.send(topic, records)
            self._deployment.settle(900)

        return self.of(send, len(records))

    def command(self, *arguments: object) -> Cost:
        return cost_of(self._deployment, *PALATE, *arguments)

    def peak_memory(self) -> str:
        status = Path(f"/proc/{self.worker.process.pid}/status").read_text()
        return f"{int(status.partition('VmHWM:')[2].split()[0]) / 1024:,.0f} MB"

    def _cpu_seconds(self) -> float:
        return sum(psutil.Process(self.worker.process.pid).cpu_times()[:2])


def print_sizes(
    servers: Servers,
    caption: str,
    sizes: Mapping[str, int],
    measure: Callable[[Rig, int], Figures],
    **settings: object,
) -> None:
    """A table with a column for each size, each from a deployment of its own."""
    columns = []
    for size in sizes.values():
        with servers.rig(**settings) as rig:
            columns.append(dict(measure(rig, size)))
    print_head(f"{caption} {WORKER_COSTS}", "What", *sizes)
    for what in columns[0]:
        print_row(what, *(column[what] for column in columns))
