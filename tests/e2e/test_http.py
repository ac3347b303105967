import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, urlencode

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families
from redis import Redis

from tests.harness.deployment import Deployment, eventually
from tests.harness.oracle import Oracle
from tests.harness.samples import BOOKS, LABELS

ITEMS = [book for book in BOOKS if ascii(book) == repr(book)]
BY_ID = {item["item_id"]: item for item in ITEMS}
A, B, C = "dracula", BOOKS[10]["item_id"], BOOKS[100]["item_id"]
AWKWARD_IDS = ["a/b", "/", "..", ".", "-", "%2F", "é 本🙂", "{a}", "a+b?c=d&e#f", "a\nb", "007"]
BARRED = "the-vampyre"


@pytest.fixture(scope="module")
def palate(kafka, redis, tmp_path_factory):
    settings = {"ranking": "content", "stop_words": "none", "exclude_ids": BARRED}
    with Deployment(kafka.url, redis.url, tmp_path_factory.mktemp("palate"), **settings) as palate:
        palate.start_worker()
        palate.send("items", ITEMS)
        palate.send("labels", LABELS)
        palate.send(
            "events",
            [
                {"user_id": "ann", "type": "read", "item_id": A},
                {"user_id": "ann", "type": "rate", "item_id": B, "rating": 5},
                {"user_id": "ann", "type": "delete", "item_id": C, "event_id": "last"},
            ],
        )
        palate.settle()
        yield palate


@pytest.fixture(scope="module")
def worker(palate):
    return palate.workers[0]


@pytest.fixture(scope="module")
def ask(worker):
    """The body of a successful answer, which must fit the OpenAPI document."""
    document = worker.request("/openapi.json")[1]

    def ask(path, body=None, method=None):
        status, answer = worker.request(path, body, method)
        assert status in (200, 202), answer
        segments = path.partition("?")[0].split("/")
        (operations,) = [
            operations
            for template, operations in document["paths"].items()
            if len(parts := template.split("/")) == len(segments)
            and all(p == s or p.startswith("{") for p, s in zip(parts, segments, strict=True))
        ]
        response = operations[(method or ("get" if body is None else "post")).lower()]["responses"]
        schema = response[str(status)]["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator(document | schema).validate(answer)
        return answer

    return ask


def ids(answer):
    return [place["item_id"] for place in answer["items"]]


def status_becomes(worker, path, status):
    eventually(lambda: worker.request(path)[0] == status, 10)


def test_a_users_list_is_the_published_one_with_titles(palate, ask):
    answer = ask("/v1/users/ann/recommendations")
    published = palate.lists()["ann"]["items"]
    assert ids(answer) == [place["item_id"] for place in published]
    assert len(published) == 10
    for place, expected in zip(answer["items"], published, strict=True):
        assert place["score"] == pytest.approx(expected["score"], abs=1e-5)
        assert place["title"] == BY_ID[place["item_id"]]["title"]
        cause = expected["because"]
        assert place["because"] == cause | {"title": BY_ID[cause["item_id"]]["title"]}


def test_filters_add_to_the_settings_and_the_list_stays_full(ask):
    everything = ids(ask("/v1/users/ann/recommendations?k=1000"))
    expected = [
        item_id
        for item_id in everything[1:]
        if {"gothic", "horror"} <= set(tags := BY_ID[item_id]["tags"]) and "ghost" not in tags
    ]
    query = (
        f"require_tags=gothic&require_tags=horror&exclude_tags=ghost&exclude_ids={everything[0]}"
    )
    assert len(expected) >= 3
    assert ids(ask(f"/v1/users/ann/recommendations?k=3&{query}")) == expected[:3]
    assert BARRED not in everything + ids(ask(f"/v1/items/{A}/similar"))
    assert ask("/v1/users/ann/recommendations?max_age_seconds=60")["items"] == []


def test_a_visitor_gets_the_list_of_one_who_read_those_items(ask):
    body = {"item_ids": [C, "unknown", B], "filters": {"exclude_tags": ["none such"]}}
    answer = ask("/v1/recommendations", body)
    assert Oracle(ITEMS).fault_in(answer["items"], [(C, 0.5), ("unknown", 0.5), (B, 0.5)]) is None
    assert ids(ask("/v1/recommendations", body | {"k": 2})) == ids(answer)[:2]


def test_similar_items_are_in_order_of_cosine(ask):
    answer = ask(f"/v1/items/{B}/similar")
    assert (answer["item_id"], answer["title"]) == (B, BY_ID[B]["title"])
    assert Oracle(ITEMS).fault_in(answer["items"], [(B, 1)]) is None


def test_a_profile_shows_likes_and_dislikes_heaviest_first(ask):
    profile = ask("/v1/users/ann/profile?k=200")
    assert [(item["item_id"], item["weight"]) for item in profile["items"]] == [
        (C, -3),
        (B, pytest.approx(0.8)),
        (A, pytest.approx(0.32)),
    ]
    assert (profile["met"], profile["event_id"]) == (3, "last")
    weights = {term["term"]: term["weight"] for term in profile["terms"]}
    assert profile["terms"][0]["weight"] < 0 < weights["dracula"]


def test_an_explanations_terms_add_up_to_the_score(ask):
    best = ask("/v1/users/ann/recommendations")["items"][0]
    explanation = ask(f"/v1/users/ann/explanations/{best['item_id']}?k=1000")
    assert explanation["signals"] == {"content": 1}
    assert sum(t["weight"] for t in explanation["terms"]) == pytest.approx(best["score"], abs=1e-4)


def test_an_unknown_user_has_a_list_but_no_profile(worker, ask):
    answer = ask("/v1/users/nobody/recommendations")
    assert (answer["user_id"], answer["items"]) == ("nobody", [])
    assert worker.request("/v1/users/nobody/profile")[0] == 404


def test_classify_agrees_with_the_tags_topic(palate, ask):
    message = {"text": "WIN a free prize, claim now!", "fields": {"sender": "x"}}
    tag = ask("/v1/classify", message)
    palate.send("messages", [message | {"message_id": tag["message_id"]}])
    assert tag["label"] == "spam"
    assert eventually(palate.tags) == [tag]
    assert ask("/v1/classify", {"text": "other"})["message_id"] != tag["message_id"]


def test_labels_are_learned_and_unlearned(ask):
    def label_of(text):
        return ask("/v1/classify", {"text": text, "model": "pets"})["label"]

    assert label_of("woof") is None
    labels = [
        {"message_id": "a/1", "label": "dog", "text": "woof", "model": "pets"},
        {"message_id": 2, "label": "cat", "text": "meow", "model": "pets"},
    ]
    assert ask("/v1/labels", labels) == {"accepted": 2}
    eventually(lambda: label_of("woof") == "dog")
    ask("/v1/labels/a%2F1?model=pets", method="DELETE")
    eventually(lambda: label_of("woof") is None)


@pytest.mark.parametrize("place", ["path", "query"])
def test_any_id_can_be_written_read_and_erased(palate, worker, ask, place):
    def at(kind, name, rest=""):
        if place == "path":
            return f"/v1/{kind}s/{quote(name, safe='')}{rest}"
        return f"/v1/{kind}s/-{rest}?{urlencode({f'{kind}_id': name})}"

    ask("/v1/items", [{"item_id": name, "title": "Odd"} for name in AWKWARD_IDS])
    ask("/v1/events", [{"user_id": n, "type": "read", "item_id": n} for n in AWKWARD_IDS])
    for name in AWKWARD_IDS:
        status_becomes(worker, at("item", name, "/similar"), 200)
        status_becomes(worker, at("user", name, "/profile"), 200)
        assert set(ids(ask(at("item", name, "/similar")))) == set(AWKWARD_IDS) - {name}
        profile = ask(at("user", name, "/profile"))
        assert (profile["user_id"], ids(profile)) == (name, [name])
    for name in AWKWARD_IDS:
        ask(at("user", name), method="DELETE")
        ask(at("item", name), method="DELETE")
    for name in AWKWARD_IDS:
        status_becomes(worker, at("user", name, "/profile"), 404)
        status_becomes(worker, at("item", name, "/similar"), 404)
    eventually(lambda: not any(map(palate.lists().get, AWKWARD_IDS)))


@pytest.mark.parametrize(
    ("topic", "good", "bad", "reason"),
    [
        ("events", {"user_id": "half", "type": "refresh"}, {"type": "rate"}, "needs an `item_id`"),
        ("events", {"user_id": "half", "type": "refresh"}, {"user_id": "x" * 257}, "max_id_bytes"),
        ("items", {"item_id": "half"}, {"text": "x" * 1_000_001}, "max_record_bytes"),
        ("labels", {"message_id": "half", "label": "a", "text": ""}, {"model": "a b"}, "model"),
    ],
)
def test_one_bad_record_stops_its_whole_array(palate, worker, topic, good, bad, reason):
    status, answer = worker.request(f"/v1/{topic}", [good, good | bad])
    assert status == 400
    assert reason in answer["error"]
    assert "$[1]" in answer["error"]
    assert not any(b"half" in record.key() for record in palate.read(topic))


@pytest.mark.parametrize(
    ("path", "body", "status", "reason"),
    [
        ("/v1/users/ann/recommendations?k=0", None, 400, "k"),
        ("/v1/users/ann/recommendations?k=1001", None, 400, "<= 1000"),
        ("/v1/users/ann/recommendations?k=ten", None, 400, "`int"),
        ("/v1/users/ann/recommendations?k=1&k=2", None, 400, "twice"),
        ("/v1/users/ann/recommendations?max_age_seconds=nan", None, 400, "max_age_seconds"),
        ("/v1/users/ann/recommendations?exclude_tag=a", None, 400, "exclude_tags"),
        ("/v1/users/ann/profile?user_id=bob", None, 400, "put `-` in the path"),
        ("/v1/users/-/profile?user_id=", None, 400, "max_id_bytes"),
        ("/v1/users/%FF/profile", None, 400, "UTF-8"),
        ("/v1/users/ann/explanations/none", None, 404, "no item 'none'"),
        ("/v1/items/none/similar", None, 404, "no item 'none'"),
        ("/v1/recommendations", {"item_ids": ["a"] * 1001}, 400, "1000"),
        ("/v1/recommendations", {"item_ids": [], "filters": {"tag": "a"}}, 400, "`tag`"),
        ("/v1/recommendations?k=3", {"item_ids": []}, 400, "unknown parameter"),
        ("/v1/classify", {}, 400, "`text`"),
        ("/v1/classify", b'{"text": "\xff"}', 400, "UTF-8"),
        ("/v1/classify", {"text": "x" * 1_000_001}, 400, "max_record_bytes"),
        ("/v1/events", b"{", 400, "truncated"),
        ("/v1/events", b'{"x":' + b"[" * 100_000, 400, "nested"),
        ("/v1/events", [{"user_id": 1, "type": "refresh"}] * 10_001, 400, "10000"),
        ("/v1/events", b" " * 4_000_001, 413, "4,000,000"),
        ("/v1/events", None, 405, "POST"),
        ("/v1/users/a/b/profile", None, 404, "percent-encoded"),
        ("/router/", None, 404, "no such route"),  # one of Faust's pages
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_request_is_told_what_is_wrong(worker, path, body, status, reason):
    found, answer = worker.request(path, body)
    assert (found, list(answer)) == (status, ["error"])
    assert reason in answer["error"]


def test_users_and_items_can_be_found(ask):
    assert "ann" in ask("/v1/users?k=1000")["user_ids"]
    assert len(ask("/v1/users?k=1")["user_ids"]) == 1
    assert ids(ask("/v1/items?q=VAMPIRE+varn")) == ["varney-the-vampire"]
    assert ids(ask("/v1/items?q=varney-the-vampire")) == ["varney-the-vampire"]
    assert ids(ask("/v1/items?k=2")) == list(BY_ID)[:2]
    assert ids(ask("/v1/items?q=no+such+title")) == []


def test_a_crowd_of_requests_is_served_and_each_event_sent_once(palate, worker):
    def visit(number):
        event = {"user_id": "crowd", "type": "refresh", "event_id": number}
        return worker.request("/v1/users/ann/profile")[0], worker.request("/v1/events", event)[0]

    with ThreadPoolExecutor(150) as pool:
        assert set(pool.map(visit, range(300))) == {(200, 202)}
    sent = [json.loads(r.value())["event_id"] for r in palate.read("events") if r.key() == b"crowd"]
    assert sorted(map(int, sent)) == list(range(300))


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")
def test_the_manuals_commands_succeed(worker):
    manual = (Path(__file__).parents[2] / "docs" / "http.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", manual, re.DOTALL))
    script = script.replace("http://127.0.0.1:6066", worker.url)
    printed = subprocess.run(["sh", "-ec", script], capture_output=True, check=True).stdout.decode()
    assert re.findall(r'"user_id":"(.*?)"', printed) == ["ada", "a/b", "%2F", "Zoë", ".."]


def test_metrics_and_stats_count_what_happened(palate, worker, ask):
    def samples():
        families = text_string_to_metric_families(worker.request("/metrics")[1])
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    palate.settle()
    before = samples()
    ask("/v1/events", {"user_id": "counted", "type": "read", "item_id": A})
    palate.send_raw(palate.topic("events"), [("counted", b"not JSON")])
    palate.settle()
    after, stats = samples(), ask("/v1/stats")
    for name in [
        ("palate_events_total",),
        ("palate_lists_total",),
        ("palate_event_to_list_seconds_count",),
        ("palate_dead_letters_total", "not_json", palate.topic("events")),
        ("palate_http_requests_total", "/v1/events", "202"),
    ]:
        assert after[name] - before.get(name, 0) == 1, name
    assert after["palate_lag_records", palate.topic("recommender")] == 0
    assert stats["activity"]["events"] == after["palate_events_total",]
    assert stats["activity"]["dead_letters"] == 1
    assert (stats["items"], stats["workers"]) == (len(ITEMS), 1)
    assert sum(stats["models"]["default"].values()) == len(LABELS)


def test_while_redis_heals_a_user_is_unavailable_and_never_unknown(palate, worker, ask):
    expected = ask("/v1/users/ann/profile")
    with Redis.from_url(palate.settings["redis_url"]) as redis:
        assert redis.delete(*redis.keys(f"{palate.settings['prefix']}:users:*"))

    def healed():
        status, answer = worker.request("/v1/users/ann/profile")
        assert status == 503 or answer == expected
        return status == 200

    eventually(healed)


def test_any_worker_answers_for_any_user(palate, worker):
    other = palate.start_worker()
    users = [f"user-{number}" for number in range(12)]
    events = [{"user_id": user, "type": "read", "item_id": B, "event_id": 1} for user in users]
    assert other.request("/v1/events", events)[0] == 202
    for user in users:
        status_becomes(worker, f"/v1/users/{user}/profile", 200)
        path = f"/v1/users/{user}/recommendations"
        assert Oracle(ITEMS).fault_in(other.request(path)[1]["items"], [(B, 0.5)]) is None
        assert ids(other.request(path)[1]) == ids(worker.request(path)[1])
