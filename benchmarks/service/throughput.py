"""Lists and tags per CPU-second through the topics, beside stock Faust."""

import signal
from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

import msgspec

from benchmarks import workload
from benchmarks.baselines.textbook import Textbook
from benchmarks.service.rig import Reading, Rig, Servers
from palate.records import Event, Label, Message
from tests.harness.deployment import WorkerProcess

HISTORY_EVENTS = workload.USERS * workload.HISTORY
COLD_EVENTS = workload.USERS
WARM_EVENTS = 5 * workload.USERS
BASELINE_SECONDS = 10
MESSAGES = 300_000


class Throughput(NamedTuple):
    cold: Reading
    warm: Reading


def with_history(rig: Rig, size: int) -> tuple[WorkerProcess, Iterator[Event]]:
    """A worker that has served every user's history, and the events still to come."""
    items = list(workload.items(size))
    rig.send("items", items)
    events = workload.events(len(items))
    worker = rig.deployment.start_worker(wait=False)
    serve_history(rig, events)
    return worker, events


def serve_history(rig: Rig, events: Iterator[Event]) -> None:
    """Sent a user at a time, it makes the same profiles with far fewer lists to wait for."""
    rig.send("events", sorted(islice(events, HISTORY_EVENTS), key=lambda event: event.user_id))
    rig.deployment.settle(1800)


def palate(servers: Servers, size: int, ranking: str) -> Throughput:
    """Warm is after the history. Cold is the first round after a restart, with no idle time."""
    with servers.rig(ranking=ranking) as rig:
        worker, events = with_history(rig, size)
        warm = drain(rig, worker, islice(events, WARM_EVENTS))
        worker.stop()
        rig.send("events", islice(events, COLD_EVENTS))
        before = rig.deployment.published("recommendations")
        worker = rig.deployment.start_worker(wait=False)
        first = rig.wait_for(worker, "recommendations", lambda now: now.outputs > before)
        return Throughput(rig.wait_until_drained(worker).since(first), warm)


def drain(rig: Rig, worker: WorkerProcess, events: Iterator[Event]) -> Reading:
    # Held still while they are sent, so that the sender does not compete for the processors.
    worker.process.send_signal(signal.SIGSTOP)
    rig.send("events", events)
    start = rig.read_meters(worker, "recommendations")
    worker.process.send_signal(signal.SIGCONT)
    return rig.wait_until_drained(worker).since(start)


def textbook(servers: Servers, size: int) -> Reading:
    model = Textbook(size)
    with servers.rig() as rig:
        events = workload.events(model.vectors.shape[0])
        model.seed(rig.redis, rig.deployment.settings["prefix"], islice(events, HISTORY_EVENTS))
        rig.send("events", islice(events, WARM_EVENTS))
        return _steady(rig, rig.start_baseline("textbook", size), "recommendations", WARM_EVENTS)


def forwarder(servers: Servers, source: str, target: str) -> Reading:
    records = _messages() if source == "messages" else workload.events(10_000)
    with servers.rig() as rig:
        rig.send(source, islice(records, MESSAGES))
        worker = rig.start_baseline("forwarder", *map(rig.deployment.topic, (source, target)))
        return _steady(rig, worker, target, MESSAGES)


def tagging(servers: Servers) -> Reading:
    with servers.rig() as rig:
        rig.send("labels", sms_labels())
        rig.send("messages", islice(_messages(), MESSAGES))
        return _steady(rig, rig.deployment.start_worker(wait=False), "tags", MESSAGES)


def sms_labels(part: str = "train") -> list[Label]:
    lines = (workload.DATA / "text" / "sms" / f"{part}.jsonl").read_bytes().splitlines()
    return [Label(str(n), **msgspec.json.decode(line)) for n, line in enumerate(lines)]


def _messages() -> Iterator[Message]:
    return (Message(str(n), label.text) for n, label in enumerate(cycle(sms_labels("test"))))


def _steady(rig: Rig, worker: WorkerProcess, output: str, total: int) -> Reading:
    """From when outputs begin to flow, so that starting up is not counted."""
    start = rig.wait_for(worker, output, lambda now: now.outputs > 200)
    end = rig.wait_for(
        worker,
        output,
        lambda now: now.outputs >= total or now.seconds > start.seconds + BASELINE_SECONDS,
    )
    return end.since(start)
