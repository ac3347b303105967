"""What a worker pays for other workers' traffic, and the rate at which many could take events.

One worker is measured, and sent the training batches and outcomes that others would publish.
"""

import signal
import time
from collections.abc import Iterator
from itertools import count, cycle, islice

import msgspec

from benchmarks import workload
from benchmarks.service.rig import Rig, Servers
from benchmarks.service.throughput import HISTORY_EVENTS
from benchmarks.tables import print_head, print_row
from palate.recommend.blend import Blend
from palate.recommend.catalog import Catalog
from palate.recommend.keys import key_of
from palate.recommend.users.applying import Like, Users
from palate.recommend.users.events import weigh
from palate.records import Event
from palate.reports.attribution import Arm, Kind, Outcome
from palate.reports.days import day_of
from palate_service.agents.recommender.training import BATCHES_PER_SECOND, OTHERS_LIKES_PER_SECOND
from palate_service.settings.schema import Settings
from palate_service.stream.feed import COMMIT_SECONDS
from palate_service.stream.records import now_ms
from palate_service.topics.outcomes import outcome_record
from palate_service.topics.training import TrainingRecord
from tests.harness.deployment import WorkerProcess

ITEMS, PARTITIONS, WORKERS = 10_000, 100, (10, 25, 100)
OWN_EVENTS, SECONDS = 60_000, 4
IMPRESSIONS, PLACES, OUTCOMES_PER_RECORD = 300_000, 10, 2


def sharing(servers: Servers, items: int = ITEMS) -> None:
    with servers.rig(partitions=PARTITIONS) as rig:
        rig.send("items", workload.items(items))
        events = workload.events(items)
        rig.log(sorted(islice(events, HISTORY_EVENTS), key=lambda event: event.user_id))
        worker = rig.deployment.start_worker()
        rig.deployment.settle(900)
        worker.stop()  # which saves its snapshot
        blend, worker = _stored_blend(rig, items), rig.deployment.start_worker()

        own = (
            _draining(rig, worker, "events", _on_one_partition(islice(events, OWN_EVENTS)))
            / OWN_EVENTS
        )
        counting = _draining(rig, worker, "outcomes", _impressions(items)) / IMPRESSIONS
        likes, likes_per_event = _likes(items)
        idle = _share_of_a_core(rig, worker, [], 0)
        shares = {}
        for workers in WORKERS:
            batches = round(max(BATCHES_PER_SECOND, workers / COMMIT_SECONDS))
            records = _training_records(blend, likes, OTHERS_LIKES_PER_SECOND // batches, workers)
            paced = list(islice(records, SECONDS * batches))
            shares[workers] = _share_of_a_core(rig, worker, paced, batches) - idle

    print_head("A worker's CPU time, in microseconds.", "For", "Each")
    learning = shares[WORKERS[0]] / OTHERS_LIKES_PER_SECOND * likes_per_event
    print_row(f"An event of its own, on {PARTITIONS} partitions", 1e6 * own)
    print_row("Learning from an event of another worker's", 1e6 * learning)
    print_row(f"Counting an impression of {PLACES} items, if it is the reporter", 1e6 * counting)
    columns = "Share of a core spent learning", "Events a second", "If every like were learned"
    print_head("The ceiling, on paper.", "Workers", *columns)
    for workers, share in shares.items():
        unsampled = workers / (own + (workers - 1) * learning)
        sampled = max(unsampled, workers * (1 - share) / own)
        print_row(workers, f"{share:.0%}", f"{sampled:,.0f}", f"{unsampled:,.0f}")


def _draining(
    rig: Rig, worker: WorkerProcess, name: str, pairs: Iterator[tuple[str | None, bytes | None]]
) -> float:
    """The worker's CPU-seconds for a backlog. Redis and Kafka would have their own machines."""
    records, before = list(pairs), rig.clocks(worker)[0]
    worker.process.send_signal(signal.SIGSTOP)
    rig.deployment.send_raw(rig.deployment.topic(name), records, rig.producer)
    worker.process.send_signal(signal.SIGCONT)
    rig.deployment.settle(900)
    return rig.clocks(worker)[0] - before


def _on_one_partition(events: Iterator[Event]) -> Iterator[tuple[str, bytes]]:
    """So that a fetch is spread as thinly over the log as it is with a worker for each."""
    return (("one", msgspec.json.encode(event)) for event in events)


def _share_of_a_core(rig: Rig, worker: WorkerProcess, records: list[bytes], rate: int) -> float:
    producer, topic = rig.deployment.producer(**{"linger.ms": 0}), rig.deployment.topic("lessons")
    before, *_, started = rig.clocks(worker)
    for number, record in enumerate(records):
        time.sleep(max(0, started + number / rate - time.monotonic()))
        producer.produce(topic, record)
    time.sleep(max(0, started + SECONDS - time.monotonic()))
    assert producer.flush(60) == 0
    rig.deployment.settle()
    return (rig.clocks(worker)[0] - before) / SECONDS


def _stored_blend(rig: Rig, items: int) -> Blend:
    settings = Settings()
    catalog = Catalog(settings.content)
    catalog.apply([(item.item_id, item) for item in workload.items(items)])
    catalog.refit()
    blend = Blend(catalog, settings.blend)
    blend.restore(
        b"".join(rig.redis.lrange(f"{rig.deployment.settings['prefix']}:{{blend}}", 1, -1))
    )
    return blend


def _likes(items: int) -> tuple[Iterator[Like], float]:
    """Those of a tenth of the users, over and over, and how many there are to an event."""
    users, betas, now = Users(), Settings().betas, now_ms()
    events = list(islice(workload.events(items, workload.USERS // 10), HISTORY_EVENTS // 5))
    weighed = (weigh(event, betas, 0, offset, now) for offset, event in enumerate(events))
    likes = [like for event in weighed if (like := users.apply(event, 0, betas.alpha, now))]
    return cycle(likes), len(likes) / len(events)


def _training_records(
    blend: Blend, likes: Iterator[Like], size: int, workers: int
) -> Iterator[bytes]:
    for number in count():
        batch = blend.build_training_batch(list(islice(likes, size)), time.time())
        yield msgspec.msgpack.encode(TrainingRecord({f"of {workers}": (number, number)}, batch))


def _impressions(items: int) -> Iterator[tuple[None, bytes | None]]:
    """Items are as often shown as they are read."""
    keys = (
        key_of(event.item_id or "").to_bytes(8, "little", signed=True)
        for event in workload.events(items)
    )
    shown = cycle([b"".join(islice(keys, PLACES)) for _ in range(IMPRESSIONS // 10)])
    arm, today = Arm("default", 0, None), day_of(time.time())
    for offset in range(IMPRESSIONS // OUTCOMES_PER_RECORD):
        outcomes = [
            Outcome(Kind.IMPRESSION, arm, today, item_keys=item_keys)
            for item_keys in islice(shown, OUTCOMES_PER_RECORD)
        ]
        yield None, outcome_record("others", offset, outcomes)[1]
