"""Items and labels: workers must agree, however late they start and whatever compaction drops."""

import pytest

from tests.faults import faults
from tests.harness.deployment import eventually
from tests.harness.traffic import ITEMS

LIMITS = {"max_labels": 3, "max_models": 2}


@pytest.fixture(scope="module")
def trial(new_trial):
    with new_trial(partitions=1, **LIMITS) as trial:  # so one worker also has none
        trial.start_workers(2)
        yield trial


def label(message_id, name="ham", **more):
    return {"message_id": message_id, "label": name, "text": f"about {message_id}"} | more


def models(trial):
    [first, *others] = [worker["models"] for worker in trial.settle()["workers"]]
    assert all(other == first for other in others)
    return first


def stop_workers(trial):
    for worker in trial.running:
        faults.terminate(worker)


def compact(trial, name):
    """Have Kafka compact everything that the topic holds now."""
    eager = {"min.compaction.lag.ms": 0, "max.compaction.lag.ms": 1, "segment.ms": 1}
    trial.configure(name, eager)

    def no_key_is_repeated():
        trial.send_raw(trial.topic(name), [("filler:1", None)])  # closes the segment
        keys = [record.key() for record in trial.read(name) if record.key() != b"filler:1"]
        return len(keys) == len(set(keys))

    eventually(no_key_is_repeated, 60)
    trial.configure(name, {"max.compaction.lag.ms": 10**9, "min.compaction.lag.ms": 10**6})


def test_a_bad_record_is_dead_lettered_once_and_the_last_good_one_survives_compaction(trial):
    ids = [item["item_id"] for item in ITEMS[:3]]
    trial.send("labels", [label("kept", "third")])
    before = models(trial)
    bad_items = [(ids[0], b"{"), (ids[1], b""), (ids[2], {"item_id": "another"})]
    trial.send_raw(trial.topic("items"), bad_items)
    trial.send_raw(trial.topic("labels"), [("default:kept", {"message_id": "kept"})])
    trial.send("labels", [label("second", model="second")])
    trial.send("labels", [label("sample-1", "fourth"), label("third", model="third")])
    assert models(trial) == before | {"second": {"ham": 1}}

    reasons = [(letter["key"].decode(), letter["reason"]) for letter in trial.dead_letters()]
    labels = ["default:kept", "default:sample-1", "third:third"]
    assert sorted(key for key, _ in reasons) == sorted(ids + labels)
    assert "max_labels" in dict(reasons)["default:sample-1"]
    assert "max_models" in dict(reasons)["third:third"]
    metrics = "".join(worker.request("/metrics")[1] for worker in trial.running)
    assert f'{{reason="too_many",topic="{trial.topic("labels")}"}} 2.0' in metrics

    # This makes room, which must not bring the refused label back to a worker that starts later.
    trial.send_raw(trial.topic("labels"), [("second:second", None)])
    assert models(trial) == before
    stop_workers(trial)
    compact(trial, "items")
    compact(trial, "labels")
    trial.start_worker()
    trial.send_traffic()
    trial.assert_exact()
    assert models(trial) == before
    assert len(trial.dead_letters()) == len(reasons)


def test_forget_erases_the_users_earlier_labels_and_no_others(trial):
    before = models(trial)["default"]["ham"]
    stop_workers(trial)  # so that all of this is met at once
    trial.send("labels", [label(name, user_id="ann") for name in ("early", "spoilt", "taken")])
    trial.send("labels", [label("taken", user_id="bob"), label("bob's", user_id="bob")])
    trial.send_raw(trial.topic("labels"), [("default:spoilt", b"{")])
    trial.send_events({"user_id": "ann", "type": "forget"})
    eventually(lambda: any(record.key() == b"ann" for record in trial.read("events")))
    trial.send("labels", [label("later", user_id="ann")])
    trial.start_worker()
    trial.assert_exact()

    givers = {key: found.get("user_id") for key, found in trial.latest("labels").items() if found}
    assert {key: giver for key, giver in givers.items() if giver} == {
        "default:taken": "bob",
        "default:bob's": "bob",
        "default:later": "ann",
    }
    assert models(trial)["default"]["ham"] == before + 3
