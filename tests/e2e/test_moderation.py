"""Moderating through one worker, and seeing it through another. Each test has its own model."""

import json
import re
from urllib.parse import urlencode

import pytest

from tests.harness.deployment import Deployment, eventually
from tests.harness.samples import LABELS

PRIZE = "You have won a free prize, claim it now"


@pytest.fixture(scope="module")
def palate(kafka, redis, tmp_path_factory):
    settings = {"review": True, "review_sample": 1, "ranking": "content", "max_labels": 3}
    with Deployment(kafka.url, redis.url, tmp_path_factory.mktemp("palate"), **settings) as palate:
        for worker in [palate.start_worker(wait=False) for _ in range(2)]:
            worker.wait_until_ready()
        yield palate
        assert not any(worker.has_crashed for worker in palate.workers)


class Desk:
    """Writes through the first worker and reads through the second."""

    def __init__(self, palate, model):
        self.palate, self.model = palate, model

    def request(self, path, body=None, method=None, worker=0):
        """A 503 means that the worker is reading its labels again, or joining its groups."""

        def answered():
            answer = self.palate.workers[worker].request(f"/v1/{path}", body, method)
            return answer[0] != 503 and answer

        return eventually(answered, 60)

    def post(self, path, body):
        status, answer = self.request(path, {"model": self.model} | body)
        assert status < 300, answer
        return answer

    def get(self, path, **query):
        status, answer = self.request(f"{path}?{urlencode(query)}", worker=1)
        assert status == 200, answer
        return answer

    def teach(self, message_id, label, **more):
        self.post("labels", {"message_id": message_id, "label": label, "text": "hello"} | more)

    def teach_samples(self):
        self.palate.send("labels", [x | {"model": self.model, "import_id": "seed"} for x in LABELS])
        for worker in (0, 1):
            body = {"model": self.model, "text": PRIZE}
            eventually(lambda: self.request("classify", body, worker=worker)[1]["sure"])  # noqa: B023

    def undo(self, **selection):
        return self.post("labels/undo", selection)["accepted"]

    def labels(self, **query):
        return self.get("labels", model=self.model, **query)["labels"]

    def queue(self):
        return self.get("review", model=self.model)

    def assert_in_force(self, expected):
        """In the history, and on the topic, which is what every worker's model learns."""
        assert {x["message_id"]: x["label"] for x in self.labels()} == expected

        def on_topic():
            latest = filter(None, self.palate.latest("labels").values())
            return {x["message_id"]: x["label"] for x in latest if x.get("model") == self.model}

        eventually(lambda: on_topic() == expected)


@pytest.fixture
def desk(palate, request):
    return Desk(palate, request.node.name[:60])


def test_a_moderator_outranks_users_and_each_undo_brings_back_what_it_replaced(desk):
    desk.teach("a", "imported", import_id="file")
    desk.teach("a", "ham")
    desk.teach("a", "spam", user_id="ann")
    desk.teach("b", "ham", user_id="bob")
    desk.teach("b", "spam", user_id="ann")
    desk.assert_in_force({"a": "ham", "b": "spam"})
    assert [x.get("replaced") for x in desk.labels(replaced="true")] == [
        None,
        True,
        True,
        None,
        True,
    ]

    assert desk.undo(message_id="a") == 1
    desk.assert_in_force({"a": "imported", "b": "spam"})
    assert desk.undo(import_id="file") == 1
    desk.assert_in_force({"a": "spam", "b": "spam"})
    assert (desk.undo(user_id="ann"), desk.undo(user_id="ann")) == (2, 0)
    desk.assert_in_force({"b": "ham"})
    eventually(lambda: desk.get(f"models/{desk.model}")["examples"] == {"ham": 1})

    desk.teach("b", "spam")
    desk.palate.send_raw(desk.palate.topic("labels"), [(f"{desk.model}:b", None)])
    assert desk.labels(replaced="true") == []
    assert desk.request("labels/undo", {"model": desk.model})[0] == 400


def test_forget_brings_back_earlier_labels_and_leaves_nothing_in_the_history(desk):
    desk.teach("a", "ham")
    desk.teach("b", "ham", user_id="stays")
    for message_id in "abc":
        desk.teach(message_id, "spam", user_id="departed", text="in their own words")
    assert desk.request("users/departed", method="DELETE")[0] == 202
    eventually(lambda: not desk.labels(user_id="departed", replaced="true"))
    desk.assert_in_force({"a": "ham", "b": "ham"})
    last = {r.key(): (r.key(), r.value(), r.headers()) for r in desk.palate.read("label-history")}
    assert "stays" in str(last)
    assert not re.search("departed|own words", str(last))


def test_a_label_that_does_not_fit_is_refused_with_the_reason(desk):
    def refusal(*names, **more):
        body = [
            {"model": desk.model, "message_id": n, "label": n, "text": "x"} | more for n in names
        ]
        status, answer = desk.request("labels", body, worker=1)
        assert status == 409, answer
        return answer

    desk.teach("1", "spam")
    assert refusal("spam", "Spam")["similar"] == "spam"
    assert "$[1]" in refusal("ham", "HAM")["error"]
    assert "multi_label" in refusal("ham", labels=["ham", "spam"])["error"]
    desk.teach("2", "Spam", allow_similar=True)
    desk.teach("3", "Spam")
    full = refusal("ham", "other", allow_similar=True)
    assert ("max_labels" in full["error"], "similar" in full) == (True, False)
    desk.assert_in_force({"1": "spam", "2": "Spam", "3": "Spam"})


def test_the_queue_is_shared_labelled_by_id_and_scored(desk):
    desk.teach_samples()
    desk.post("classify", {"message_id": "unasked", "text": "ζζζζ"})
    page = {"message_id": "page", "text": "<p>ζζζζ</p>", "format": "html", "review": True}
    unsure = desk.post("classify", page)
    prizes = [{"message_id": f"p{n}", "text": PRIZE, "model": desk.model} for n in range(4)]
    desk.palate.send("messages", prizes)
    eventually(lambda: desk.queue()["waiting"] == 5)
    shown = {message["message_id"]: message for message in desk.queue()["messages"]}
    assert (shown["page"]["text"].strip(), shown["page"]["tag"]) == ("ζζζζ", unsure)

    for message_id, label in (("p0", "spam"), ("p1", "spam"), ("p2", "spam"), ("p3", "ham")):
        desk.post("labels", {"message_id": message_id, "label": label})
    desk.post("labels", {"message_id": "page", "label": "ham"})
    [taught] = desk.labels(message_id="page")
    assert (taught["text"], taught["format"]) == (page["text"], "html")
    assert desk.queue() == {"waiting": 0, "messages": []}
    desk.undo(message_id="page")
    eventually(lambda: [m["message_id"] for m in desk.queue()["messages"]] == ["page"])
    unknown = {"model": desk.model, "message_id": "unasked", "label": "ham"}
    assert desk.request("labels", unknown)[0] == 400

    # It is scored as the model stood before, and so is wrong, though the model then learns it.
    desk.teach("reported", "ham", text="Claim your free prize now, winner", user_id="ann")
    desk.labels()
    eventually(lambda: desk.get(f"models/{desk.model}/quality")["tagged"] == 5)
    found = desk.get(f"models/{desk.model}/quality")
    spam = next(row for row in found["labels"] if row["label"] == "spam")
    assert (found["sure_share"], found["reviewed"], found["volunteered"]) == (0.8, 4, 1)
    assert spam["sure_precision"] == {"estimate": 0.75, "low": 0.1941, "high": 0.9937}
    assert spam["volunteered"]["precision"]["estimate"] == 0
    metrics = "".join(worker.request("/metrics")[1] for worker in desk.palate.workers)
    of_spam = f'label="spam",model="{desk.model}"'
    assert f'sure_precision{{bound="estimate",{of_spam},sample="reviewed"}} 0.75' in metrics
    assert sum(map(float, re.findall(f'tagged_total{{{of_spam},sure="true"}} (.*)', metrics))) == 4


def test_labels_are_searched_paged_exported_and_emptied(desk):
    rows = [{"message_id": n, "label": "ab"[n % 2], "text": f"Word{n % 7}"} for n in range(1100)]
    desk.palate.send("labels", [row | {"model": desk.model, "import_id": "bulk"} for row in rows])
    desk.post("labels", {"message_id": 3, "label": "a"})  # by id, with the text that it had
    found, page = [], {"next": 10**9}
    while page["next"] is not None:
        page = desk.get("labels", model=desk.model, q="WORD3", label="a", k=30, before=page["next"])
        found += [int(label["message_id"]) for label in page["labels"]]
    assert found == [3, *reversed(range(10, 1100, 14))]
    assert desk.get("labels/sources", model=desk.model) == {
        "total": 1101,
        "moderators": 1,
        "users": [],
        "ignored_users": [],
        "imports": [{"id": "bulk", "total": 1100, "labels": {"a": 550, "b": 550}}],
    }

    assert "a 550, b 550" in desk.palate.run("labels", "sources", "--model", desk.model).stdout
    exported = desk.palate.run("labels", "export", "--model", desk.model).stdout
    ids = [int(json.loads(line)["message_id"]) for line in exported.splitlines()]
    assert ids == [0, 1, 2, *range(4, 1100), 3]
    assert desk.palate.run("labels", "undo", "--import", "bulk").stdout == "Undid 1,100 labels.\n"
    assert "Word3" in desk.palate.run("labels", "list", "word", "--model", desk.model).stdout
    assert desk.palate.run("labels", "empty", desk.model, "--yes").stdout == "Erased 1 label.\n"
    desk.assert_in_force({})


def test_settings_reach_every_worker(desk):
    def tag(**message):
        return desk.request("classify", {"model": desk.model} | message, worker=1)[1]

    desk.teach_samples()
    rules = [{"where": "sender == 'boss'", "label": "ham"}]
    path, from_boss = f"models/{desk.model}", {"text": PRIZE, "fields": {"sender": "boss"}}
    assert desk.request(path, {"rules": rules, "thresholds": {"spam": 1}}, "PUT")[0] == 200
    eventually(lambda: "sender == 'boss'" in tag(**from_boss).get("reason", ""))
    assert (tag(text=PRIZE)["label"], tag(text=PRIZE)["sure"]) == ("spam", False)
    for bad in ({"base": desk.model}, {"rules": [{"where": "(", "label": "a"}]}, {"bass": "a"}):
        assert desk.request(path, bad, "PUT")[0] == 400
    assert desk.get(path)["settings"]["rules"] == rules
    assert desk.request(path, method="DELETE")[0] == 202
    eventually(lambda: tag(**from_boss)["label"] == "spam")

    assert desk.request(path, {"multi_label": True}, "PUT")[0] == 200
    desk.post("labels", {"message_id": "both", "labels": ["spam", "rude"], "text": "Pay, fool"})
    assert desk.labels(label="rude")[0]["labels"] == ["spam", "rude"]
    eventually(lambda: desk.get(path)["examples"].get("rude") == 1)
    assert desk.request(path, {}, "PUT")[0] == desk.request(path, method="DELETE")[0] == 409
    desk.post("labels/undo", {"message_id": "both"})
    assert desk.request(path, method="DELETE")[0] == 202
