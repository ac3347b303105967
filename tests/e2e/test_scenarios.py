"""Storing scenarios and publishing their lists, through two workers."""

import json

import pytest

from tests.harness.deployment import Deployment, eventually
from tests.harness.samples import BOOKS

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
