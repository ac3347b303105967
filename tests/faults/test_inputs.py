"""Producers of every habit, topics that change shape, and poison.

Alpha is 1, so that a user whose events are split over partitions still has one right profile.
"""

import asyncio
import json
import time

import psutil
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from confluent_kafka.admin import NewPartitions

from tests.faults import faults
from tests.harness.deployment import PALATE, eventually
from tests.harness.traffic import ITEMS, Traffic

A = ITEMS[0]["item_id"]
NEAR_THE_BROKERS_LIMIT = 1_048_000


@pytest.fixture(scope="module")
def trial(new_trial):
    with new_trial(alpha=1) as trial:
        trial.start_workers(2)
        yield trial


def keyed(events):
    return [(event["user_id"], event) for event in events]


def test_events_with_no_key_any_partitioner_and_any_codec_apply_once(trial):
    topic, events = trial.topic("events"), trial.traffic.events
    trial.send_raw(topic, [(None, event) for event in events(500)])
    for partitioner in ("random", "consistent", "murmur2", "fnv1a"):
        trial.send_raw(topic, keyed(events(500)), trial.producer(partitioner=partitioner))
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        trial.send_raw(topic, keyed(events(500)), trial.producer(**{"compression.type": codec}))
    trial.assert_exact(allow_stale=True)


def test_a_header_name_that_is_not_utf8_blocks_nothing(trial, kafka):
    class BadName(str):
        def encode(self, *_):
            return b"\xff"

    async def send(event):
        async with AIOKafkaProducer(bootstrap_servers=kafka.url) as producer:
            batch = producer.create_batch()
            batch._builder = _DefaultRecordBatchBuilderPy(2, 0, 0, -1, -1, 0, 10_000)
            batch.append(key=None, value=event, timestamp=None, headers=[(BadName("?"), b"")])
            await (await producer.send_batch(batch, trial.topic("events"), partition=0))

    event = trial.traffic.note({"user_id": "odd", "type": "read", "item_id": A})
    asyncio.run(send(json.dumps(event).encode()))
    trial.assert_exact(allow_stale=True)


def test_only_committed_transactions_count(trial):
    producer = trial.producer(**{"transactional.id": trial.topic("producer")})
    producer.init_transactions(60)
    never_applied = Traffic(seed=1, users=400)
    # The last one is aborted, so that the partitions end in offsets that bring no records.
    for traffic in (never_applied, trial.traffic, trial.traffic, never_applied):
        producer.begin_transaction()
        trial.send_raw(trial.topic("events"), keyed(traffic.events(300)), producer)
        (producer.abort_transaction if traffic is never_applied else producer.commit_transaction)()
    trial.send_traffic(10)
    trial.assert_exact(allow_stale=True)


def test_the_events_topic_gains_partitions(trial):
    topic = trial.topic("events")
    with trial.flowing():
        for count in (4, 5, 8):
            trial.admin.create_partitions([NewPartitions(topic, count)])[topic].result()
            time.sleep(0.1)  # so that one change lands in the rebalance after another
        eventually(lambda: len(trial.admin.list_topics(topic).topics[topic].partitions) == 8)
    trial.send_raw(topic, keyed(trial.traffic.events(1000)), trial.producer())
    trial.assert_exact(allow_stale=True)
    assert len(trial.running) == 2


@pytest.mark.parametrize("unseen", [False, True], ids=["watched", "while workers are frozen"])
def test_a_re_created_events_topic_is_no_replay(trial, unseen):
    def re_create():
        trial.delete_topic(topic)
        trial.create_topic(topic, 8)
        # More than before, so that the old offsets exist again.
        trial.send_raw(topic, keyed(trial.traffic.events(count)), trial.producer())

    topic, count = trial.topic("events"), 2000 if unseen else 500
    trial.settle()
    if unseen:
        first, second = trial.running
        with faults.frozen(first.process), faults.frozen(second.process):
            re_create()
    else:
        re_create()
    trial.assert_exact(allow_stale=True)


def test_a_repeat_changes_nothing_even_thousands_of_events_later(trial):
    first = {"user_id": "echo", "type": "read", "item_id": A, "event_id": "first"}
    later = [first | {"type": "refresh", "event_id": n} for n in range(9998)]
    last = first | {"type": "delete", "event_id": "last"}
    trial.send_events(first, *later, last)
    trial.send("events", [first | {"filters": {"require_tags": ["no such tag"]}}])
    trial.assert_exact(allow_stale=True)
    assert trial.lists()["echo"]["event_id"] == "last"


def test_a_backlog_that_expands_to_gigabytes_is_read_in_little_memory(new_trial):
    with new_trial(partitions=12) as trial:
        producer = trial.producer(
            **{"compression.type": "zstd", "queue.buffering.max.kbytes": 2**21}
        )
        big = {"user_id": "probe-big", "type": "read", "item_id": A, "padding": "a" * 900_000}
        value = json.dumps(big).encode()
        trial.send_raw(trial.topic("events"), [(str(n), value) for n in range(2200)], producer)
        limited = ["sh", "-c", 'ulimit -v 2097152 && exec "$@"', "sh", *PALATE, "worker"]
        worker = trial.start_worker(command=limited)
        trial.send_traffic()
        trial.assert_exact()
        assert not trial.dead_letters()
        assert trial.running == [worker]


def test_poison_on_every_input_is_dead_lettered_and_the_stream_goes_on(trial):
    read = {"user_id": "victim", "type": "read", "item_id": A}
    anywhere = {
        b"{not json": "malformed",
        b'{"text": "\xff"}': "UTF-8",
        b'{"x":' + b"[" * 400_000 + b"]" * 400_000 + b"}": "nested",
        b'{"x": NaN}': "malformed",
        b"[]": "Expected `object`",
        b"": "truncated",
        b" " * NEAR_THE_BROKERS_LIMIT: "max_record_bytes",
    }
    bad_events = [
        (read | {"user_id": ["victim"]}, "user_id"),
        (read | {"user_id": "v" * 257}, "max_id_bytes"),
        (read | {"type": "rate", "rating": 6}, "rating"),
        (read | {"type": "like"}, "unknown `type`"),
        (read | {"timestamp": "yesterday"}, "timestamp"),
    ]
    poison = {name: dict(anywhere) for name in ("events", "messages", "items", "labels")}
    poison["events"] |= {json.dumps(event).encode(): reason for event, reason in bad_events}
    producer = trial.producer(**{"message.max.bytes": 2_000_000, "batch.size": 1})
    memory = [psutil.Process(worker.process.pid) for worker in trial.running]
    before = sum(process.memory_info().rss for process in memory)

    for name, values in poison.items():
        pairs = [(f"{name}:{n}", value) for n, value in enumerate(values)]
        trial.send_raw(trial.topic(name), pairs, producer)
    # Valid, and as awkward as the limits allow.
    trial.send("messages", [{"message_id": "long", "text": "a" * 999_000}])
    trial.send_raw(trial.topic("events"), keyed(trial.traffic.events(500)), producer)
    trial.assert_exact(allow_stale=True)

    letters = {letter["key"].decode(): letter for letter in trial.dead_letters()}
    assert len(letters) == sum(map(len, poison.values()))
    for name, values in poison.items():
        for n, (value, reason) in enumerate(values.items()):
            letter = letters[f"{name}:{n}"]
            assert letter["topic"] == trial.topic(name)
            assert reason in letter["reason"]
            assert letter["value"] == value or ("cut" in letter and len(value) > 900_000)
    metrics = "".join(worker.request("/metrics")[1] for worker in trial.running)
    for kind in ("not_json", "too_large", "unknown_type", "bad_field"):
        assert f'reason="{kind}",topic="{trial.topic("events")}"' in metrics
    assert "long" in [tag["message_id"] for tag in trial.tags()]
    assert sum(process.memory_info().rss for process in memory) - before < 300 << 20
