"""Storing scenarios and publishing their lists, through two workers."""

import json
import time
from datetime import datetime

import pytest

from palate.recommend.lists.list_ids import parse_list_id
from tests.harness.deployment import Deployment, eventually
from tests.harness.samples import BOOKS
from tests.harness.verdict import redis_client

ITEMS = [book | {"attributes": {"price": n % 20}} for n, book in enumerate(BOOKS)]
USERS = [f"u{n}" for n in range(30)]


@pytest.fixture(scope="module")
def palate(kafka, redis, tmp_path_factory):
    with Deployment(kafka.url, redis.url, tmp_path_factory.mktemp("palate")) as palate:
        for worker in [palate.start_worker(wait=False) for _ in range(2)]:
            worker.wait_until_ready()
        palate.send("items", ITEMS)
        palate.settle()
        palate.send("events", map(read, USERS, ITEMS))
        palate.settle()
        yield palate
        assert not [worker.log for worker in palate.workers if worker.has_crashed]


def read(user_id, item):
    return {"user_id": user_id, "type": "read", "item_id": item["item_id"]}


def put(palate, name, **keys):
    return palate.workers[0].request(f"/v1/scenarios/{name}", keys, "PUT")


def delete(palate, name):
    return palate.workers[0].request(f"/v1/scenarios/{name}", method="DELETE")[0]


def test_a_scenario_is_stored_changed_and_deleted_on_every_worker(palate):
    other, path = palate.workers[1], "/v1/scenarios/cheap"
    status, first = put(palate, "cheap", where="price < 5")
    assert (status, first["revision"], first["where"]) == (200, 1, "price < 5")
    eventually(lambda: other.request(path) == (200, first))
    assert other.request(path, first, "PUT") == (200, first)
    second = other.request(path, first | {"k": 3}, "PUT")[1]
    assert second["history"] == [
        {"revision": answer["revision"], "changed_at": answer["changed_at"]}
        for answer in (first, second)
    ]

    for keys in [{"where": "prize < 5"}, {"sorce": "new"}, {"variants": {"a": {"share": 0.4}}}]:
        assert put(palate, "cheap", **keys)[0] == 400
    assert put(palate, "a.b")[0] == put(palate, "default", where="price < params.most")[0] == 400
    palate.send_raw(palate.topic("scenarios"), [("cheap", b"\xff"), (b"\xff", {"k": 1})])
    palate.settle()
    default = {"name": "default", "revision": 0, "history": []}
    assert other.request("/v1/scenarios") == (200, {"scenarios": [default, second]})

    assert [delete(palate, "cheap"), delete(palate, "cheap")] == [202, 404]
    eventually(lambda: other.request(path)[0] == 404)


def test_a_file_is_applied_whole_or_not_at_all(palate):
    def apply(text, *flags):
        (palate.folder / "s.toml").write_text(text, "utf-8-sig", newline="\r\n")
        done = palate.run("scenarios", "apply", "s.toml", *flags, check=False)
        return done.stdout if done.returncode == 0 else done.stderr

    assert apply("[a]\nk = 3\n[b]\n") == "a: revision 1\nb: revision 1\n"
    assert "s.toml: [b]: Expected `int` >= 1" in apply("[a]\nk = 4\n[b]\nk = 0\n")
    assert apply("[a]\nk = 3\n", "--prune") == "a: unchanged\ndefault: unchanged\nb: deleted\n"
    listed = json.loads(palate.run("scenarios", "list", "--json").stdout)
    assert listed == palate.workers[0].request("/v1/scenarios")[1]
    assert palate.run("scenarios", "delete", "a").stdout == "a: deleted\n"


def holders(lists, item_id):
    return {user for user, found in lists.items() if found and item_id in ids(found)}


def ids(found):
    return [place["item_id"] for place in found["items"]]


def rewritten(before, after):
    return {user for user in after if after[user] != before.get(user)}


def test_a_published_scenario_is_kept_fresh_and_leaves_the_default_lists_alone(palate):
    def settled():
        palate.settle()
        return palate.latest("recommendations.mail")

    worker, home = palate.workers[0], palate.published("recommendations")
    variants = {"a": {"share": 0.5}, "b": {"share": 0.5, "k": 2}}
    keys = {"publish": True, "k": 3, "include": ["title", "price"], "variants": variants}
    put(palate, "mail", **keys)
    first = settled()
    assert first.keys() == set(USERS)
    assert {(found["variant"], len(ids(found))) for found in first.values()} == {("a", 3), ("b", 2)}
    shown = {item["item_id"]: {"title": item["title"], **item["attributes"]} for item in ITEMS}
    for user, found in first.items():
        answer = worker.request(f"/v1/users/{user}/recommendations?scenario=mail")[1]
        assert (ids(found), found["list_id"]) == (ids(answer), answer["list_id"])
        assert [place["fields"] for place in found["items"]] == [shown[i] for i in ids(found)]

    put(palate, "mail", **keys, where="price < 10")
    cheap = settled()
    assert {parse_list_id(found["list_id"])[:2] for found in cheap.values()} == {("mail", 2)}
    assert max(p["fields"]["price"] for found in cheap.values() for p in found["items"]) < 10

    edited = ids(cheap["u0"])[0]
    worker.request(f"/v1/items/{edited}", {"attributes": {"price": 50}}, "PATCH")
    patched = settled()
    assert (rewritten(cheap, patched), holders(patched, edited)) == (holders(cheap, edited), set())
    assert palate.published("recommendations") == home

    hidden = ids(patched["u1"])[0]
    worker.request(f"/v1/items/{hidden}", {"available": False}, "PATCH")
    worker.request("/v1/events", read("u2", ITEMS[99]) | {"event_id": "e"})
    worker.request("/v1/users/u3", method="DELETE")
    last = settled()
    assert (holders(last, hidden), last["u2"]["event_id"], last["u3"]) == (set(), "e", None)
    assert worker.request("/v1/users/u2/export")[1]["lists"] == {
        palate.topic(name): palate.latest(name)["u2"]
        for name in ("recommendations", "recommendations.mail")
    }

    delete(palate, "mail")
    assert settled() == dict.fromkeys(USERS)


def test_a_topic_that_refuses_lists_stops_no_others_and_catches_up_later(palate):
    put(palate, "push", publish=True)
    palate.send("events", [read("leaver", ITEMS[0])])
    palate.settle()
    palate.configure("recommendations.push", {"max.message.bytes": 10})
    forget = {"user_id": "leaver", "type": "forget"}
    palate.send("events", [forget, read("u4", ITEMS[98]) | {"event_id": "missed"}])

    def default_lists_went_on():
        lists = palate.lists()
        return (lists["leaver"], lists["u4"]["event_id"]) == (None, "missed")

    eventually(default_lists_went_on)
    eventually(lambda: "push is waiting for its topic" in palate.run("status").stdout)
    assert all(worker.is_ready() for worker in palate.workers)
    palate.configure("recommendations.push", {"max.message.bytes": 1_048_588})
    palate.settle()
    lists = palate.latest("recommendations.push")
    assert (lists["leaver"], lists["u4"]["event_id"]) == (None, "missed")
    delete(palate, "push")


def test_the_default_lists_follow_their_scenario_and_the_end_of_an_embargo(palate):
    put(palate, "default", k=4, pins=[{"item_id": "scoop", "position": 1}])
    palate.settle()
    before = {user: found for user, found in palate.lists().items() if found}
    assert {(f["scenario"], f["variant"], len(ids(f))) for f in before.values()} == {
        ("default", None, 4)
    }
    published_at = time.time() + 3
    palate.send("items", [{"item_id": "scoop", "title": "Scoop", "published_at": published_at}])
    eventually(lambda: holders(palate.lists(), "scoop") == before.keys())
    times = [datetime.fromisoformat(f["generated_at"]) for f in palate.lists().values() if f]
    assert min(times).timestamp() > published_at - 0.001


def test_hiding_an_item_that_is_in_no_list_scans_no_users(palate, redis):
    def scans():
        with redis_client(redis.url) as client:
            return client.info("commandstats")["cmdstat_hscan"]["calls"]

    def hides_without_a_scan():
        before = scans()
        for available in (True, False):
            palate.send("items", [{"item_id": "unlisted", "available": available}])
            palate.settle()
        return scans() == before

    eventually(hides_without_a_scan, 120)  # a daily job scans too, soon after the start
