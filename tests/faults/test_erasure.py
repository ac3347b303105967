"""`forget` erases all that came before it and nothing after, and what it erased stays erased."""

import time
from pathlib import Path

import pytest

from palate_service.worker.retention import ROLLS_SEGMENT
from tests.faults import faults
from tests.harness.deployment import eventually
from tests.harness.traffic import ITEMS
from tests.harness.verdict import stored_profiles

pytestmark = pytest.mark.slow

A, B, C = (item["item_id"] for item in ITEMS[:3])


@pytest.fixture(scope="module")
def trial(new_trial):
    """Its events are partitioned as Java does it, and Palate's own writes are not."""
    with new_trial(partitions=6) as trial:
        trial.create_topic(trial.topic("clicks"), 4)
        (trial.folder / "palate.toml").write_text(f'[[sources]]\ntopic = "{trial.topic("clicks")}"')
        trial.start_worker()
        yield trial


def read(user_id, item_id, **more):
    return {"user_id": user_id, "type": "read", "item_id": item_id} | more


def forget(user_id, **more):
    return {"user_id": user_id, "type": "forget"} | more


def met(trial, user_ids):
    trial.settle()
    profiles, lists = stored_profiles(trial), trial.lists()
    assert all((lists[user_id] is not None) == (user_id in profiles) for user_id in user_ids)
    return {user_id: set(profiles[user_id]) for user_id in user_ids if user_id in profiles}


def label(message_id, user_id):
    return {
        "message_id": message_id,
        "label": "ham",
        "text": f"about {message_id}",
        "user_id": user_id,
    }


def test_forget_over_http_erases_events_that_it_overtakes_on_any_partition_or_source(trial):
    [worker], users = trial.running, [f"overtaken-{n}" for n in range(200)]
    # A backlog, so that the events wait behind it while the `forget` does not.
    trial.send_raw(trial.topic("clicks"), [("busy", read("probe-busy", A))] * 50_000)
    trial.send_raw(trial.topic("clicks"), [("busy", read(user_id, B)) for user_id in users])
    trial.send("events", [read(user_id, A) for user_id in users])
    assert worker.request("/v1/events", [forget(user_id) for user_id in users])[0] == 202
    assert met(trial, users) == {}
    assert trial.settle()["users"] == 1

    trial.send("events", [read(user_id, C) for user_id in users])
    assert met(trial, users) == {user_id: {C} for user_id in users}


@pytest.mark.parametrize("way", ["topic", "command"])
def test_in_a_backlog_earlier_events_are_erased_and_later_ones_kept(trial, redis, way):
    users = [f"{way}-{n}" for n in range(100 if way == "topic" else 4)]
    faults.terminate(*trial.running)
    for topic in ("events", "clicks"):
        trial.send_raw(trial.topic(topic), [(user_id, read(user_id, A)) for user_id in users])
    time.sleep(0.01)  # Kafka's timestamps are in milliseconds
    trial.send("events", [read("probe-busy", A)] * 5000)
    if way == "topic":
        trial.send_raw(trial.topic("events"), [("probe-busy", forget(u)) for u in users])
    else:
        for user_id in users:
            trial.run("send", user_id, "forget")
    time.sleep(0.01)
    trial.send("events", [read(user_id, B) for user_id in users])
    trial.send_raw(trial.topic("clicks"), [(user_id, read(user_id, C)) for user_id in users])
    trial.start_worker()
    assert met(trial, users) == {user_id: {B, C} for user_id in users}
    faults.wipe(redis)
    assert met(trial, users) == {user_id: {B, C} for user_id in users}


def test_a_repeated_forget_spares_the_new_profile_and_labels(trial):
    for records in ([read("twice", A)], [forget("twice", event_id="f")], [read("twice", B)]):
        trial.send("events", records)
    trial.send("labels", [label("given-afterwards", "twice")])
    trial.settle()
    trial.send("events", [forget("twice", event_id="f")])
    assert met(trial, ["twice"]) == {"twice": {B}}
    assert trial.latest("labels")["default:given-afterwards"]


def test_a_forget_of_either_id_of_a_merge_erases_both_histories_and_their_labels(trial, redis):
    olds, news = ["cookie-1", "cookie-2", "cookie-3"], ["account-1", "account-2", "account-3"]
    trial.send("labels", [label(user_id, user_id) for user_id in olds + news])
    trial.send("events", [read(u, A) for u in olds] + [read(u, B) for u in news])
    trial.run("send", news[0], "merge", "--from-user-id", olds[0])
    merges = [{"user_id": news[n], "type": "merge", "from_user_id": olds[n]} for n in (1, 2)]
    assert trial.running[0].request("/v1/events", merges)[0] == 202
    assert met(trial, olds + news) == {user_id: {A, B} for user_id in news}

    trial.send("events", [forget(olds[0]), forget(news[1]), read(olds[2], C)])
    assert met(trial, olds + news) == {news[2]: {A, B, C}}
    labels = trial.latest("labels")
    assert [u for u in olds + news if labels[f"default:{u}"]] == [olds[2], news[2]]
    logged = trial.published("event-log")
    faults.wipe(redis)
    assert met(trial, olds + news) == {news[2]: {A, B, C}}
    assert trial.published("event-log") == logged


@pytest.mark.parametrize("is_applied", [True, False], ids=["applied", "still on its way"])
def test_resending_dead_letters_does_not_undo_a_forget(trial, is_applied):
    gone, stays, kind = f"gone-{is_applied}", f"stays-{is_applied}", f"buy{is_applied}"
    trial.send("events", [read(user_id, A, type=kind) for user_id in (gone, stays)])
    trial.send("labels", [label(name, name) | {"label": "x" * 300} for name in (gone, stays)])
    trial.settle()
    if not is_applied:
        faults.terminate(*trial.running)
    trial.run("send", gone, "forget")
    if is_applied:
        trial.settle()
        faults.terminate(*trial.running)
    trial.settings |= {"event_types": f"{kind}=2", "max_id_bytes": 300}
    trial.run("dead-letters", "resend")
    trial.start_worker()
    assert met(trial, [gone, stays]) == {stays: {A}}
    labels = trial.latest("labels")
    assert labels[f"default:{stays}"]
    assert not labels.get(f"default:{gone}")

    faults.terminate(*trial.running)
    del trial.settings["max_id_bytes"]
    trial.send_raw(trial.topic("labels"), [(f"default:{stays}", None)])
    trial.start_worker()


def test_erased_data_leaves_the_disks_with_no_other_traffic(new_trial, kafka, redis):
    def holders(servers, pattern, text):
        folders = [node.log_file.parent for node in faults.nodes(servers)]
        return [path for folder in folders for path in folder.glob(pattern) if text in _bytes(path)]

    def traces():
        prefix = trial.settings["prefix"]
        return [
            holders(kafka, f"data/{prefix}.labels-*/*.log", b"about my-own-words"),
            holders(kafka, f"data/{prefix}.label-history-*/*.log", b"quiet-user"),
            holders(kafka, f"data/{prefix}.recommendations-*/*.log", b'"user_id":"quiet-user"'),
            holders(kafka, f"data/{prefix}.recommendations.mail-*/*.log", b'_id":"quiet-user"'),
            holders(redis, "appendonlydir/*", b"quiet-user"),
        ]

    with new_trial() as trial:
        trial.publish_scenario()
        trial.create_topic(trial.topic("recommendations.mail"), trial.settings["partitions"])
        for name in ("labels", "label-history", "recommendations", "recommendations.mail"):
            lags = {"min.compaction.lag.ms": 0, "max.compaction.lag.ms": 6000}  # seconds, not days
            trial.configure(name, lags | {"segment.ms": 6000})
        worker = trial.start_worker()
        trial.send("labels", [label("my-own-words", "quiet-user")])
        trial.send("events", [read("quiet-user", A)])
        eventually(lambda: all(traces()))
        assert worker.request("/v1/users/quiet-user", method="DELETE")[0] == 202
        eventually(lambda: not any(traces()), 60)
        records = [*trial.read("labels"), *trial.read("label-history")]
        fillers = [r for r in records if ROLLS_SEGMENT in dict(r.headers() or [])]
        assert {(filler.key(), filler.value()) for filler in fillers} == {(b":", None)}
        assert len(fillers) <= 4  # a slow start leaves time for one on each before the erasure too
        assert trial.lists() == {"quiet-user": None}
        assert not trial.dead_letters()


def test_a_list_is_withdrawn_once_neither_redis_nor_the_log_has_its_user(new_trial, redis):
    with new_trial(partitions=1) as trial:
        trial.publish_scenario()
        trial.start_worker()
        trial.send("events", [read("lost", A), read("kept", A)])
        trial.settle()
        trial.drop_records("event-log")
        trial.send("events", [read("kept", B)])
        trial.settle()
        faults.wipe(redis)
        assert met(trial, ["lost", "kept"]) == {"kept": {B}}
        assert trial.latest("recommendations.mail")["lost"] is None


def _bytes(path: Path):
    try:
        return path.read_bytes()
    except FileNotFoundError:  # the server has just replaced it
        return b""
