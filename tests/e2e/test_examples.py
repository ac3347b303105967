"""The examples for producers and consumers, and the schemas that those rely on."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import jsonschema
import pytest

from tests.harness.deployment import Deployment, environment, eventually
from tests.harness.samples import BOOKS, LABELS

ROOT = Path(__file__).parents[2]
ASYNCAPI = json.loads((ROOT / "docs" / "asyncapi.json").read_text())


@pytest.fixture(scope="module")
def palate(kafka, redis, tmp_path_factory):
    """A deployment that the producer example has written to."""
    settings = {"review": "true", "review_sample": 1}
    with Deployment(kafka.url, redis.url, tmp_path_factory.mktemp("palate"), **settings) as palate:
        worker = palate.start_worker()
        worker.request("/v1/scenarios/mail", {"publish": True, "include": ["title"]}, "PUT")
        palate.send("items", BOOKS)
        palate.send("labels", LABELS)
        palate.settle()
        subprocess.run(example("producer"), env=environment(**palate.settings), check=True)
        eventually(lambda: worker.request("/v1/items/pan/similar")[0] == 200)
        palate.send("events", [{"user_id": user, "type": "refresh"} for user in ("ann", "bob")])
        palate.send("messages", [{"message_id": "mail-2", "text": "See you at lunch on Sunday?"}])
        palate.send("messages", [{"message_id": "mail-3", "text": "", "model": "untaught"}])
        palate.send_raw(palate.topic("events"), [("eve", b"not JSON")])
        palate.send("events", [{"user_id": "gone", "type": "forget"}])
        palate.settle()
        yield palate


def example(name):
    return [sys.executable, ROOT / "examples" / f"{name}.py"]


@contextmanager
def running(palate, name):
    """Gives a function that merges the JSON objects that the example has printed."""
    output = palate.folder / f"{name}.out"
    with output.open("wb") as file:
        process = subprocess.Popen(example(name), env=environment(**palate.settings), stdout=file)

    def printed():
        assert process.poll() is None
        whole_lines = output.read_text().split("\n")[:-1]
        return {key: value for line in whole_lines for key, value in json.loads(line).items()}

    try:
        yield printed
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0
    finally:
        process.kill()


def test_the_producers_records_lead_to_a_list_and_a_tag(palate):
    assert "pot" in [place["item_id"] for place in palate.lists()["ann"]["items"]]
    assert {tag["message_id"]: tag["label"] for tag in palate.tags()}["mail-1"] == "spam"
    assert [letter["key"] for letter in palate.dead_letters()] == [b"eve"]


@pytest.mark.parametrize("name", ASYNCAPI["channels"])
def test_real_records_fit_the_asyncapi_schemas(palate, name):
    def validator(schema):
        return jsonschema.Draft7Validator({"components": ASYNCAPI["components"]} | schema)

    message = ASYNCAPI["channels"][name]["messages"]["record"]
    topic = "recommendations.mail" if name == "scenario-lists" else name
    records = [r for r in palate.read(topic) if (name, r.key()) != ("events", b"eve")]
    assert records
    for record in records:
        headers = {key: value.decode() for key, value in record.headers() or ()}
        assert headers.keys() <= message.get("headers", {}).get("properties", {}).keys()
        validator(message.get("headers", {})).validate(headers)
        if name != "dead-letters":
            value = json.loads(record.value() or "null")
            validator(message["payload"]).validate(value)
            assert not value or not validator(message["payload"]).is_valid({})


def test_the_router_sends_only_sure_spam_to_junk(palate):
    with running(palate, "spam_router") as printed:
        eventually(lambda: len(printed()) == 3)
        eventually(lambda: palate.latest("mail.inbox").keys() == {"mail-2", "mail-3"})
        eventually(lambda: palate.latest("mail.junk").keys() == {"mail-1"})


def test_the_consumer_keeps_current_lists_and_ignores_a_stale_one(palate):
    palate.workers[0].stop()  # or else it would overwrite the stale list
    lists = palate.lists()
    producer, topic = palate.producer(), palate.topic("recommendations")
    (partition,) = {r.partition() for r in palate.read("recommendations") if r.key() == b"ann"}
    for user_id in ("ann", "last"):
        producer.produce(topic, '{"items": []}', user_id, partition, headers={"version": "0"})
    assert producer.flush(30) == 0

    expected = {u: found and [p["item_id"] for p in found["items"]] for u, found in lists.items()}
    assert expected["ann"]
    assert expected["gone"] is None
    with running(palate, "current_lists") as printed:
        eventually(lambda: printed() == expected | {"last": []})
