"""What the blend learns is shared, outlives workers and Redis, and counts no like twice."""

import random
import time

import msgspec
import pytest

from palate_service.replicas.blend import CHECK_SECONDS
from palate_service.store.snapshots import Progress
from tests.faults import faults
from tests.faults.faults import SOON_MISSED
from tests.harness.deployment import eventually
from tests.harness.traffic import ITEMS
from tests.harness.verdict import PROBE, redis_client

pytestmark = pytest.mark.slow

IDS = [item["item_id"] for item in ITEMS]
# What people read after each item, which no text gives away.
NEXT = dict(zip(IDS, random.Random(0).sample(IDS, len(IDS)), strict=True))


@pytest.fixture
def trial(new_trial):
    with new_trial(ranking="blend") as trial:
        yield trial


def stored(trial):
    """The snapshot's progress, and the blend itself."""
    with redis_client(trial.settings["redis_url"]) as client:
        pieces = client.lrange(f"{trial.settings['prefix']}:{{blend}}", 0, -1)
    return pieces and (msgspec.msgpack.decode(pieces[0], type=Progress), b"".join(pieces[1:]))


def learned_by(trial, worker):
    """Stop the worker, and take the snapshot that it leaves."""
    others = [other.process for other in trial.running if other is not worker]
    with faults.frozen(others), redis_client(trial.settings["redis_url"]) as client:
        client.delete(f"{trial.settings['prefix']}:{{blend}}")
        faults.terminate(worker)
        return stored(trial)


def teach(trial, round_number=0):
    pairs = [(f"{PROBE}{round_number}-{n}-{a}", a, b) for n in range(10) for a, b in NEXT.items()]
    reads = [{"user_id": u, "type": "read", "item_id": i} for u, *both in pairs for i in both]
    for start in range(0, len(reads), 200):
        trial.send("events", reads[start : start + 200])
    trial.settle()


def lists_by(worker):
    answers = [worker.request("/v1/recommendations", {"item_ids": [item_id]}) for item_id in IDS]
    return [[place["item_id"] for place in body["items"]] for _, body in answers]


def hit_rate(worker):
    return sum(NEXT[a] in listed for a, listed in zip(IDS, lists_by(worker), strict=True)) / len(
        IDS
    )


def test_workers_learn_alike_through_a_restart_a_kill_and_a_rebuild(trial, redis):
    steady, restarted = trial.start_workers(2, command=SOON_MISSED)
    trial.wait_for_lists()
    trial.send_traffic(2000)
    trial.settle()
    assert learned_by(trial, restarted)[0].likes == trial.traffic.first_likes

    # From here on, only the snapshot knows of the first batches. Then they all come again.
    taught = [(None, record.value()) for record in trial.read("lessons")]
    trial.drop_records("lessons")
    restarted = trial.start_worker(command=SOON_MISSED)
    trial.send_raw(trial.topic("lessons"), taught)
    with trial.flowing():
        faults.kill_at(trial, restarted, "after lessons")
    restarted = trial.start_worker(command=SOON_MISSED)
    trial.settle()
    faults.wipe(redis)
    trial.assert_exact(allow_stale=True)

    progress, blend = learned_by(trial, restarted)
    assert blend == learned_by(trial, steady)[1]
    assert 0.9 * trial.traffic.first_likes < progress.likes <= trial.traffic.first_likes


def test_with_redis_and_the_batches_gone_one_worker_rebuilds_from_the_log(trial, redis):
    worker = trial.start_worker()
    untrained = hit_rate(worker)
    teach(trial)
    trained = hit_rate(worker)
    assert untrained < 0.3 < 0.8 < trained
    likes = learned_by(trial, worker)[0].likes

    trial.drop_records("lessons")
    faults.wipe(redis)
    first, second = trial.start_workers(2)
    assert hit_rate(first) >= 0.9 * trained
    assert lists_by(first) == lists_by(second)
    assert (first.log + second.log).count(f"The rebuilt blend has learned {likes} likes") == 1


def test_an_old_backup_is_brought_up_to_date_and_no_like_counts_twice(trial):
    worker = trial.start_worker()
    teach(trial, 0)
    faults.terminate(worker)
    key = f"{trial.settings['prefix']}:{{blend}}"
    with redis_client(trial.settings["redis_url"]) as client:
        backup, worker = client.dump(key), trial.start_worker()
        teach(trial, 1)
        trial.drop_records("lessons")
        teach(trial, 2)
        likes = learned_by(trial, worker)[0].likes
        client.restore(key, 0, backup, replace=True)
    worker = trial.start_worker()
    trial.settle()
    assert learned_by(trial, worker)[0].likes == likes


def test_a_worker_that_started_untrained_adopts_what_an_older_one_knows(trial, redis):
    old = trial.start_worker(command=SOON_MISSED)
    teach(trial)
    trained = hit_rate(old)
    with faults.frozen(old.process):
        for name in ("lessons", "event-log"):
            trial.drop_records(name)
        faults.wipe(redis)
        new = trial.start_worker(command=SOON_MISSED)
        assert hit_rate(new) < 0.3
    eventually(lambda: stored(trial)[0].likes)
    trial.settle()
    # Features depend on the clock, so lists that are asked for seconds apart may differ a little.
    assert hit_rate(new) == pytest.approx(trained, abs=0.02)
    assert learned_by(trial, new)[1] == learned_by(trial, old)[1]


def test_a_worker_that_holds_fewer_items_leaves_the_fuller_snapshot_alone(trial):
    worker = trial.start_worker()
    teach(trial, 0)
    faults.terminate(worker)
    full = stored(trial)
    assert full[0].items > 100
    worker = trial.start_worker(max_learned_items=100)
    teach(trial, 1)
    faults.terminate(worker)
    assert stored(trial) == full


def test_no_worker_saves_a_snapshot_while_another_is_saving_one(trial):
    trial.start_worker()
    key = f"{trial.settings['prefix']}:{{blend}}"
    with redis_client(trial.settings["redis_url"]) as client:
        client.set(f"{key}:saving", "another")
        client.delete(key)
        time.sleep(3 * CHECK_SECONDS)
        assert not stored(trial)
        client.delete(f"{key}:saving")
    eventually(lambda: stored(trial))
