"""The history of labels, through kills, a frozen worker's late write and lost topics."""

import signal

import pytest

from tests.faults import faults
from tests.faults.faults import SOON_MISSED
from tests.harness.deployment import Deployment, eventually

IDS = [str(n) for n in range(40)]


@pytest.fixture(scope="module")
def palate(kafka, redis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("palate")
    with Deployment(kafka.url, redis.url, folder, partitions=1, ranking="content") as palate:
        palate.create_topics()
        palate.start_worker(command=SOON_MISSED)
        yield palate
        assert not any(worker.has_crashed for worker in palate.workers)


def labels(model, name, **more):
    return [{"model": model, "message_id": n, "label": name, "text": n} | more for n in IDS]


def ask(palate, path, body=None):
    def answered():
        status, answer = palate.workers[-1].request(f"/v1/{path}", body)
        return status != 503 and answer

    return eventually(answered, 60)


def held(palate, model):
    """How many labels the history has, and what the model has learned."""
    total = ask(palate, f"labels/sources?model={model}")["total"]
    return total, ask(palate, "stats")["models"].get(model)


def test_a_kill_at_any_step_loses_no_label_and_undoes_none_twice(palate):
    palate.send("labels", labels("kills", "old", import_id="first") + labels("kills", "ham"))
    eventually(lambda: held(palate, "kills") == (80, {"ham": 40}))

    faults.arm(palate, palate.workers[-1], "amid labels")  # while it writes the outranked again
    palate.send("labels", labels("kills", "spam", user_id="eve"))
    assert palate.workers[-1].process.wait(60) == -signal.SIGKILL
    palate.start_worker(command=SOON_MISSED)
    eventually(lambda: held(palate, "kills") == (120, {"ham": 40}))

    faults.arm(palate, palate.workers[-1], "amid label-history")
    palate.send("events", [{"user_id": "eve", "type": "forget"}])
    assert palate.workers[-1].process.wait(60) == -signal.SIGKILL
    palate.start_worker(command=SOON_MISSED)
    eventually(lambda: held(palate, "kills") == (80, {"ham": 40}))

    assert ask(palate, "labels/undo", {"model": "kills", "message_id": "0"}) == {"accepted": 1}
    eventually(lambda: held(palate, "kills") == (79, {"ham": 39, "old": 1}))


def test_a_frozen_workers_late_write_does_not_bring_an_undone_label_back(palate):
    ask(palate, "labels")
    before = palate.published("label-history")
    palate.send("labels", labels("frozen", "spam", user_id="mal"))
    eventually(lambda: held(palate, "frozen") == (40, {"spam": 40}))
    written = [record for record in palate.read("label-history") if record.offset() >= before]
    ask(palate, "labels/undo", {"user_id": "mal"})
    eventually(lambda: held(palate, "frozen") == (0, None))

    producer = palate.producer()
    for record in written:
        producer.produce(record.topic(), record.value(), record.key(), headers=record.headers())
    assert producer.flush(30) == 0

    def last_values():
        return {record.key(): record.value() for record in palate.read("label-history")}.values()

    eventually(lambda: b'"mal"' not in b"".join(filter(None, last_values())))
    eventually(lambda: held(palate, "frozen") == (0, None))


def test_a_lost_history_is_made_again_and_a_new_labels_topic_starts_it_afresh(palate):
    # All that compaction leaves of a label that was restored is its correction.
    palate.send("labels", labels("lost", "ham"))
    faults.terminate(palate.workers[-1])
    producer = palate.producer()
    restored = b'{"model": "lost", "message_id": "only", "label": "spam", "text": "x"}'
    producer.produce(palate.topic("labels"), restored, "lost:only", headers={"correction": b""})
    assert producer.flush(30) == 0
    palate.delete_topic(palate.topic("label-history"))
    palate.start_worker(command=SOON_MISSED)
    eventually(lambda: held(palate, "lost") == (41, {"ham": 40, "spam": 1}))

    palate.delete_topic(palate.topic("labels"))
    palate.create_topic(palate.topic("labels"), 1, {"cleanup.policy": "compact"})
    palate.send("labels", labels("lost", "new", user_id="ann")[:2])
    eventually(lambda: held(palate, "lost") == (2, {"new": 2}))


def label(model, message_id, name="ham", **more):
    return {"model": model, "message_id": message_id, "label": name, "text": "Hi"} | more


def test_no_setting_erases_a_stored_label_and_no_replaced_users_label_is_copied(palate):
    stored = [
        label("old", "first"),
        label("old", "second", "spam"),
        label("old", "third", "rude"),
        label("old", "long" * 20),
        label("old", "large", text="x " * 1000),
        label("old", "huge", text="x " * 200_000),
        label("old", "replaced"),
        label("other", "first"),
    ]
    faults.terminate(palate.workers[-1])
    palate.delete_topic(palate.topic("label-history"))
    palate.send("labels", [label("old", "replaced", user_id="forgotten")])
    palate.send_raw(palate.topic("labels"), [("old:huge", b"{")])
    palate.send("labels", stored)
    limits = {"max_labels": 2, "max_models": 2, "max_id_bytes": 50, "max_record_bytes": 1000}
    palate.start_worker(command=SOON_MISSED, **limits)
    eventually(lambda: held(palate, "old") == (6, {"ham": 2, "spam": 1}))  # not the huge one
    assert not [r for r in palate.read("label-history") if b"forgotten" in (r.value() or b"")]

    # Sending one again erases nothing. Restoring one displaces what it outranks, though refused.
    palate.send("labels", [stored[4], label("old", "third", user_id="ann")])
    eventually(lambda: held(palate, "old") == (7, {"ham": 2, "spam": 1}))
    latest = palate.latest("labels")
    assert [latest[f"{x['model']}:{x['message_id']}"] for x in stored] == stored

    faults.terminate(palate.workers[-1])
    palate.start_worker(command=SOON_MISSED)
    eventually(lambda: held(palate, "old") == (7, {"ham": 5, "spam": 1, "rude": 1}))
    assert held(palate, "other") == (1, {"ham": 1})


def test_a_key_that_kafka_takes_only_compressed_holds_nothing_up(palate):
    producer = palate.producer(**{"compression.type": "gzip", "message.max.bytes": 10**7})
    key = "k" * 2_000_000
    for name in ("labels", "items"):
        palate.send_raw(palate.topic(name), [(key, None), (key, b"{")], producer)
    palate.send("labels", [label("after", "1")])
    eventually(lambda: held(palate, "after") == (1, {"ham": 1}))
    palate.settle(30)
