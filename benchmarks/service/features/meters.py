"""What a command or a request costs."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.harness.deployment import Deployment, WorkerProcess, environment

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

Ask = Callable[..., None]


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
    """Requests on one connection, which must succeed. One with a body is a POST."""
    with closing(HTTPConnection(urlsplit(worker.url).netloc, timeout=60)) as connection:

        def ask(path: str, body: bytes | None = None) -> None:
            headers = {"Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, body, headers)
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
