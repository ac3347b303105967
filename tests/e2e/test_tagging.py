import json
import uuid

import msgspec
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from palate.classify.options import TaggerOptions
from palate.classify.tagger import Tagger
from palate.records import Label, Message
from tests.harness.deployment import Deployment, eventually
from tests.harness.samples import LABELS, json_lines

PRIZE = "You have won a free prize, claim it now"


@pytest.fixture(scope="module")
def palate(kafka, redis, tmp_path_factory):
    settings = {"review": True, "review_sample": 0, "ranking": "content"}
    with Deployment(kafka.url, redis.url, tmp_path_factory.mktemp("palate"), **settings) as palate:
        palate.start_worker()
        yield palate


def tagged(palate, model, texts):
    palate.settle()
    ids = [uuid.uuid4().hex for _ in texts]
    palate.send(
        "messages",
        [{"message_id": i, "text": t, "model": model} for i, t in zip(ids, texts, strict=True)],
    )
    palate.settle()
    tags = {tag["message_id"]: tag for tag in palate.tags()}
    return [tags[message_id] for message_id in ids]


def test_sms_gets_the_librarys_tags_and_fewer_errors_than_scikit_learn(palate, data):
    train, test = (json_lines(data / f"text/sms/{part}.jsonl") for part in ("train", "test"))
    labels = [row | {"message_id": n, "model": "sms"} for n, row in enumerate(train)]
    texts = [row["text"] for row in test]
    palate.send("labels", labels)
    tags = tagged(palate, "sms", texts)

    baseline = make_pipeline(CountVectorizer(), MultinomialNB())
    baseline.fit([row["text"] for row in train], [row["label"] for row in train])
    theirs = sum(a != row["label"] for a, row in zip(baseline.predict(texts), test, strict=True))
    ours = sum(tag["label"] != row["label"] for tag, row in zip(tags, test, strict=True))
    print(f"errors: {ours}, against {theirs} for MultinomialNB, of {len(test)}")
    assert ours < theirs

    library = Tagger(TaggerOptions())
    records = msgspec.convert(labels, list[Label])
    library.apply([(offset, label.key, label) for offset, label in enumerate(records)])
    while not library.trained:
        library.train_step()
    messages = [
        Message(t["message_id"], text, model="sms") for t, text in zip(tags, texts, strict=True)
    ]
    assert tags == json.loads(msgspec.json.encode(library.tag(messages)))


def test_a_model_is_learned_relabelled_and_unlearned_live(palate):
    [unknown] = tagged(palate, "live", [PRIZE])
    assert (unknown["label"], unknown["sure"]) == (None, False)
    assert unknown["reason"]

    labels = [label | {"model": "live"} for label in LABELS]
    palate.send("labels", labels)
    [learned] = tagged(palate, "live", [PRIZE])
    assert (learned["label"], learned["sure"]) == ("spam", True)
    assert "prize" in " ".join(learned["evidence"])

    spam = [label for label in labels if label["label"] == "spam"]
    palate.send("labels", [label | {"label": "junk"} for label in spam])
    assert tagged(palate, "live", [PRIZE])[0]["scores"].keys() == {"junk", "ham"}

    palate.send_raw(palate.topic("labels"), [(f"live:{s['message_id']}", None) for s in spam])
    assert tagged(palate, "live", [PRIZE])[0]["label"] is None


def test_a_tag_keeps_its_messages_key(palate):
    palate.send_raw(palate.topic("messages"), [(b"\xff inbox", {"message_id": 12, "text": "hi"})])
    palate.settle()
    [record] = [record for record in palate.read("tags") if record.key() == b"\xff inbox"]
    assert json.loads(record.value())["message_id"] == "12"


def test_unsure_messages_go_for_review_and_come_back_as_labels(palate):
    palate.send("labels", [label | {"model": "desk"} for label in LABELS])
    sure, unsure = tagged(palate, "desk", [PRIZE, "ζζζζ"])
    reviews = {key: value for key, value in palate.latest("review").items() if "desk" in key}
    assert (sure["sure"], unsure["sure"]) == (True, False)
    [(key, review)] = reviews.items()
    assert (review["text"], review["tag"]) == ("ζζζζ", unsure)

    palate.send_raw(palate.topic("labels"), [(key, review | {"label": "greek"})])
    assert palate.settle()["workers"][0]["models"]["desk"]["greek"] == 1


def test_unlearning_past_the_memory_bound_brings_old_labels_back(deployment):
    deployment.start_worker(ranking="content", max_model_megabytes=0.005)
    labels = [{"message_id": n, "label": "ab"[n % 2], "text": f"word{n}"} for n in range(200)]
    deployment.send("labels", labels)
    assert sum(deployment.settle()["workers"][0]["models"]["default"].values()) < 50
    deployment.send_raw(
        deployment.topic("labels"), [(f"default:{n}", None) for n in range(10, 200)]
    )
    eventually(lambda: deployment.settle()["workers"][0]["models"] == {"default": {"a": 5, "b": 5}})
