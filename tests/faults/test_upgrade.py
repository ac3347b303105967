"""A deployment that stored format 1 opens whole, with no migration command."""

import json
from pathlib import Path

import msgspec
import pytest

from palate_service.store.snapshots import Progress
from tests.faults import faults
from tests.harness.deployment import Deployment
from tests.harness.verdict import redis_client

GOLDEN = Path(__file__).parents[1] / "golden" / "service"
WEIGHTS = {"ann": {"a": 0.32, "b": 0.8, "c": -3}, "bob": {"b": 0.5}, "zoë": {}}


def golden(name):
    return msgspec.msgpack.decode((GOLDEN / f"{name}-1.msgpack").read_bytes())


def weights(deployment, worker):
    assert deployment.settle()["users"] == len(WEIGHTS)
    profiles = {
        u: worker.request(f"/v1/users/{u.replace('ë', '%C3%AB')}/profile")[1] for u in WEIGHTS
    }
    return {
        u: {met["item_id"]: round(met["weight"], 4) for met in p["items"]}
        for u, p in profiles.items()
    }


@pytest.mark.parametrize("has_redis", [True, False], ids=["profiles", "event log"])
def test_format_1_opens_whole(kafka, redis, tmp_path, has_redis):
    with Deployment(kafka.url, redis.url, tmp_path, partitions=1) as old:
        old.create_topics()
        old.send("items", [{"item_id": name, "title": f"book {name * 2}"} for name in "abcde"])
        old.send_raw(old.topic("lessons"), [(None, value) for value in golden("lessons")])
        if has_redis:
            with redis_client(redis.url) as client:
                client.hset(f"{old.settings['prefix']}:users:0", mapping=golden("profiles"))
        else:
            old.send_raw(
                old.topic("event-log"), [(None, value) for _, value in golden("event-log")]
            )
        worker = old.start_worker()
        assert weights(old, worker) == WEIGHTS

        # The event ids and the filters are there too.
        old.send("events", [{"user_id": "ann", "type": "read", "item_id": "e", "event_id": "e2"}])
        assert weights(old, worker) == WEIGHTS
        published = old.lists()["ann"]
        assert (published["event_id"], [p["item_id"] for p in published["items"]]) == ("e3", ["e"])
        faults.terminate(worker)
        with redis_client(redis.url) as client:
            stored = client.lindex(f"{old.settings['prefix']}:{{blend}}", 0)
        assert msgspec.msgpack.decode(stored, type=Progress).likes >= 4


def test_a_dead_letter_of_a_user_who_was_forgotten_in_format_1_is_not_resent(
    kafka, redis, tmp_path
):
    with Deployment(kafka.url, redis.url, tmp_path, partitions=1) as old:
        old.create_topics()
        producer = old.producer()
        for _, value in golden("event-log"):
            producer.produce(old.topic("event-log"), value, headers={"forget": b""})
        for offset, user_id in enumerate(["eve", "ann"]):
            origin = {"topic": old.topic("events"), "partition": "0", "offset": str(offset)}
            event = json.dumps({"user_id": user_id, "type": "read", "item_id": "a"})
            producer.produce(old.topic("dead-letters"), event, headers=origin)
        assert producer.flush(30) == 0
        shown = old.run("dead-letters", "resend").stdout
        assert shown == "Sent 1 again.\nSkipped 1: its user has been forgotten since\n"


def test_a_snapshots_progress_in_format_1_is_read_and_can_be_replaced():
    stored = (GOLDEN / "snapshot-progress-1.msgpack").read_bytes()
    progress = msgspec.msgpack.decode(stored, type=Progress)
    assert (progress.offset, list(progress.high_water_marks.values())) == (2, [1])
    assert msgspec.msgpack.encode(progress) == stored  # what replacing it compares
