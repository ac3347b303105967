"""From producing an event to consuming a list that reflects it, measured by an outside client."""

import gc
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from benchmarks import workload
from benchmarks.service.rig import Rig, Servers
from benchmarks.service.throughput import WARM_EVENTS, drain, sms_labels, with_history
from palate.recommend.lists.list_ids import ListOrigin
from palate.records import Event, InputRecord, Item, Message
from palate_service.client.inputs import keyed

RATE, SECONDS = 1000, 20
LEAD_IN_SECONDS = 3
ITEM_CHANGES_PER_SECOND = 100
MESSAGES_PER_SECOND = 500
IMPRESSIONS_PER_SECOND, PLACES = 200, 10
SCENARIO = {"publish": True, "repeats": "allow", "max_per": {"tags": 3}}


class Latency(NamedTuple):
    p50_ms: float
    p99_ms: float


class Send(NamedTuple):
    due: float
    topic: str
    key: bytes
    value: bytes
    event_number: int | None


class Answered(msgspec.Struct):
    event_id: str | None  # None after an impression


def at_each_load(servers: Servers, size: int, ranking: str) -> Iterator[tuple[float, str, Latency]]:
    """The rate of events, what else the worker is busy with, and the latency."""
    with servers.rig(ranking=ranking) as rig:
        rig.send("labels", sms_labels())
        worker, events = with_history(rig, size)
        half = WARM_EVENTS / drain(rig, worker, islice(events, WARM_EVENTS)).seconds / 2
        yield RATE, "", measure(rig, events, RATE, [])

        messages = (Message(label.message_id, label.text) for label in cycle(sms_labels("test")))
        tagging = _evenly(rig, "messages", messages, MESSAGES_PER_SECOND)
        edits = _evenly(rig, "items", _edits(size), ITEM_CHANGES_PER_SECOND)
        yield half, "tags and item changes", measure(rig, events, half, tagging + edits)

        worker.request("/v1/scenarios/home", SCENARIO, "PUT")
        while rig.deployment.published("recommendations.home") < workload.USERS:
            time.sleep(1)
        rig.deployment.settle(900)
        shown = _evenly(rig, "events", _impressions(size), IMPRESSIONS_PER_SECOND)
        yield RATE, "tags, impressions and a scenario", measure(rig, events, RATE, tagging + shown)


def measure(rig: Rig, events: Iterator[Event], rate: float, beside: list[Send]) -> Latency:
    """Times run from when an event was due, so a sender that falls behind hides nothing."""
    numbered = (replace(event, event_id=str(time.monotonic_ns())) for event in events)
    schedule = _evenly(rig, "events", numbered, rate) + beside
    gc.freeze()
    waits = _play(rig, deque(sorted(schedule, key=lambda send: send.due)))
    return Latency(*np.percentile(waits, [50, 99]) * 1000)


def _evenly(rig: Rig, name: str, records: Iterator[InputRecord], rate: float) -> list[Send]:
    schedule = []
    for number, record in enumerate(islice(records, int(rate * (LEAD_IN_SECONDS + SECONDS)))):
        key, value = keyed(record)[0].encode(), msgspec.json.encode(record)
        event_id = record.event_id if isinstance(record, Event) else None
        event_number = int(event_id) if event_id else None
        schedule.append(Send(number / rate, rig.deployment.topic(name), key, value, event_number))
    return schedule


def _edits(size: int) -> Iterator[Item]:
    """Each gives an item another item's text."""
    items = list(workload.items(size))
    for item, other in zip(cycle(items), cycle(items[len(items) // 2 :])):
        yield replace(other, item_id=item.item_id)


def _impressions(size: int) -> Iterator[Event]:
    """For users of their own, so that none replaces the list that answers an event."""
    item_ids = (event.item_id or "" for event in workload.events(size))
    list_id = ListOrigin("home", 1, None, "c" * PLACES).list_id
    for user in cycle(range(workload.USERS // 20)):
        shown = list(islice(item_ids, PLACES))
        yield Event(f"viewer{user}", "impression", item_ids=shown, list_id=list_id)


def _play(rig: Rig, schedule: deque[Send]) -> list[float]:
    producer = rig.deployment.producer(**{"linger.ms": 1, "socket.nagle.disable": True})
    consumer = rig.consumer_at_the_end()
    decode = msgspec.json.Decoder(Answered).decode
    pending: dict[bytes, deque[Send]] = defaultdict(deque)
    waits, unanswered, started = [], 0, time.perf_counter()
    while schedule or unanswered:
        now = time.perf_counter() - started
        assert now < SECONDS + 120, f"{unanswered} events got no list"
        while schedule and schedule[0].due <= now:
            send = schedule.popleft()
            producer.produce(send.topic, send.value, send.key)
            if send.event_number is not None:
                pending[send.key].append(send)
                unanswered += 1
        producer.poll(0)
        records = consumer.consume(1000, 0.001)
        now = time.perf_counter() - started
        for record in records:
            reflected, waiting = int(decode(record.value()).event_id or 0), pending[record.key()]
            while waiting and waiting[0].event_number <= reflected:
                unanswered -= 1
                if (due := waiting.popleft().due) > LEAD_IN_SECONDS:
                    waits.append(now - due)
    consumer.close()
    return waits
