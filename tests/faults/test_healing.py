"""Redis loses data, and is healed from the event log."""

import json

import pytest

from tests.faults import faults
from tests.faults.faults import SOON_MISSED
from tests.harness.deployment import eventually
from tests.harness.oracle import Oracle, beta_of
from tests.harness.traffic import ITEMS
from tests.harness.verdict import PROBE, redis_client

pytestmark = pytest.mark.slow

A, B = (item["item_id"] for item in ITEMS[:2])


@pytest.fixture(scope="module")
def busy(new_trial):
    """A deployment with some history, and a user who was forgotten."""
    with new_trial() as trial:
        trial.publish_scenario()
        trial.start_worker(command=SOON_MISSED)
        trial.send_events({"user_id": "leaver", "type": "read", "item_id": A})
        trial.send_traffic(3000)
        trial.assert_exact()
        trial.send_events({"user_id": "leaver", "type": "forget"})
        yield trial


def published(trial):
    return sum(1 for _ in trial.read("recommendations"))


def test_losing_the_last_seconds_under_traffic(busy, redis):
    [worker] = busy.running
    with busy.flowing(), faults.rolled_back(redis):
        busy.wait_for_lists()
    busy.assert_exact()
    assert "Redis is behind" in worker.log


def test_losing_everything_while_idle_republishes_no_list(busy, redis):
    busy.settle()
    before = published(busy)
    faults.wipe(redis)
    busy.assert_exact()
    assert published(busy) == before


def test_a_kill_in_the_middle_of_healing(busy, redis):
    [worker] = busy.running
    busy.settle()
    faults.arm(busy, worker, "amid save")
    faults.wipe(redis)
    assert worker.process.wait(30)
    busy.send_traffic()
    busy.start_worker(command=SOON_MISSED)
    busy.assert_exact()


def test_new_weighing_applies_to_later_events_only_and_a_rebuild_agrees(busy, redis):
    busy.settle()
    faults.terminate(*busy.running)
    busy.settings |= {"alpha": 0.95, "beta_delete": -0.25}
    busy.traffic.alpha = 0.95
    busy.traffic.beta_of = lambda event: -0.25 if event["type"] == "delete" else beta_of(event)
    busy.start_worker(command=SOON_MISSED)
    busy.send_traffic()
    busy.assert_exact()
    faults.wipe(redis)
    busy.assert_exact()


def test_a_new_tokeniser_keeps_the_profiles_and_shapes_later_lists(busy):
    user_id = f"{PROBE}tokens"
    busy.send("events", [{"user_id": user_id, "type": "read", "item_id": A}])
    busy.settle()
    faults.terminate(*busy.running)
    busy.start_worker(ngrams=2, ranking="content")
    busy.send("events", [{"user_id": user_id, "type": "refresh"}])
    busy.assert_exact()
    found = busy.lists()[user_id]["items"]
    assert Oracle(ITEMS, ngram_range=(1, 2)).fault_in(found, [(A, 1)]) is None
    assert Oracle(ITEMS).fault_in(found, [(A, 1)])


def test_a_worker_refuses_data_in_a_newer_format_with_one_line(busy, redis):
    [worker] = busy.running
    key = f"{busy.settings['prefix']}:users:1"
    with redis_client(redis.url) as client:
        client.hset(key, "", json.dumps({"format": 99}))
        before = client.hgetall(key)
        assert worker.process.wait(30) == 1
        assert client.hgetall(key) == before
    assert "format 99" in worker.log.splitlines()[-1]
    assert "Traceback" not in worker.log


def test_what_kafka_no_longer_has_is_named_and_the_rest_is_healed(new_trial, redis):
    with new_trial(partitions=1) as trial:
        worker, log = trial.start_worker(), trial.topic("event-log")
        doomed = [{"user_id": f"{PROBE}gone", "type": "read", "item_id": A}]
        for _ in range(2):
            trial.send("events", doomed)
            trial.settle()
        faults.terminate(worker)
        trial.send("events", doomed * 3)
        assert (trial.drop_records("event-log"), trial.drop_records("events")) == (2, 5)

        worker = trial.start_worker()
        assert f"Kafka dropped offsets 2 to 4 of {trial.topic('events')}" in worker.log
        trial.send_traffic()
        trial.settle()
        faults.wipe(redis)
        trial.assert_exact()
        assert worker.log.count(f"Redis lacks offsets 0 to 1 of {log}, partition 0") == 1

        # With the whole log goes the count that versions come from, and nothing else.
        trial.delete_topic(log)
        trial.create_topic(log, 1)
        eventually(lambda: "was re-created" in worker.log)
        trial.send_traffic()
        assert trial.verdict().faults.keys() <= {"wrong_versions"}


def test_an_item_erased_while_no_worker_runs_leaves_the_lists_of_healed_users(new_trial, redis):
    with new_trial() as trial:
        worker = trial.start_worker()
        trial.send("events", [{"user_id": "idle", "type": "read", "item_id": A}])
        trial.settle()
        faults.wipe(redis)
        trial.settle()
        faults.terminate(worker)
        top = trial.lists()["idle"]["items"][0]["item_id"]
        trial.send_raw(trial.topic("items"), [(top, None)])
        trial.start_worker()
        trial.settle()
        assert top not in [place["item_id"] for place in trial.lists()["idle"]["items"]]


def test_when_the_groups_offsets_expire_every_list_is_published_again(new_trial):
    with new_trial(partitions=1) as trial:
        worker = trial.start_worker()
        trial.send("events", [{"user_id": n, "type": "refresh"} for n in range(12_000)])
        trial.settle()
        faults.terminate(worker)
        [deleted] = trial.admin.delete_consumer_groups([trial.topic("recommender")]).values()
        deleted.result()
        trial.start_worker()
        trial.settle()
        assert trial.published("recommendations") == 24_000
