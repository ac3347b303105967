"""Reading and patching items, and exporting a user, through two workers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.deployment import Deployment
from tests.harness.samples import BOOKS

LAMP = {"item_id": "lamp", "title": "Lamp", "text": "Brass", "tags": ["home"], "expires_at": 4e9}
LAMP["attributes"] = {"price": 30, "sale": True}


@pytest.fixture(scope="module")
def palate(kafka, redis, tmp_path_factory):
    with Deployment(kafka.url, redis.url, tmp_path_factory.mktemp("palate")) as palate:
        for worker in [palate.start_worker(wait=False) for _ in range(2)]:
            worker.wait_until_ready()
        palate.send("items", BOOKS)
        yield palate


def patch(worker, item_id, changes):
    return worker.request(f"/v1/items/{item_id}", changes, "PATCH")


def test_patches_through_any_worker_change_only_what_they_give(palate):
    first, second = palate.workers
    palate.send("items", [LAMP | {"sku": "L-1"}])
    assert second.request("/v1/items/lamp") == (200, LAMP)
    patches = [{"attributes": {f"a{n}": n}} for n in range(40)]
    patches += [{"title": "Desk lamp"}, {"tags": None}, {"attributes": {"sale": None}}]
    with ThreadPoolExecutor(8) as threads:
        answers = threads.map(patch, [first, second] * 22, ["lamp"] * 43, patches)
        assert [status for status, _ in answers] == [202] * 43
    palate.settle()
    expected = {"item_id": "lamp", "title": "Desk lamp", "text": "Brass", "expires_at": 4e9}
    expected["attributes"] = {"price": 30} | {f"a{n}": n for n in range(40)}
    assert first.request("/v1/items/lamp") == (200, expected)
    assert palate.latest("items")["lamp"] == expected | {"sku": "L-1"}


def test_a_bad_patch_is_refused_or_dead_lettered_and_changes_nothing(palate):
    worker, full = (
        palate.workers[0],
        {"item_id": "full", "attributes": dict.fromkeys(range(100), 1)},
    )
    assert worker.request("/v1/items", full)[0] == 202
    assert patch(worker, "full", {"attributes": {"one too many": 1}})[0] == 202
    bad = [{"titel": "x"}, {"item_id": "other"}, {"expires_at": "soon"}, {"group_id": ""}, []]
    assert [patch(worker, "full", changes)[0] for changes in bad] == [400] * len(bad)
    assert patch(worker, "unknown", {"title": "x"})[0] == 404
    palate.settle()
    assert [letter["key"] for letter in palate.dead_letters()] == [b"full"]
    assert len(worker.request("/v1/items/full")[1]["attributes"]) == 100
    assert worker.request("/v1/items/full", method="DELETE")[0] == 202
    assert worker.request("/v1/items/full")[0] == 404


def test_an_export_has_both_ids_of_a_merge_and_nothing_after_a_forget(palate):
    worker, (a, b) = palate.workers[0], (book["item_id"] for book in BOOKS[:2])
    label = {"message_id": "m", "label": "ham", "text": "Hello", "user_id": "cookie"}
    palate.send("labels", [label, label | {"message_id": "other", "user_id": "anna"}])
    for event in [
        {"user_id": "cookie", "type": "purchase", "item_id": a, "timestamp": 1e9},
        {"user_id": "anna", "type": "read", "item_id": a},
        {"user_id": "ann", "type": "delete", "item_id": "unlisted", "timestamp": 2e8},
        {"user_id": "ann", "type": "merge", "from_user_id": "cookie", "event_id": "login"},
        {"user_id": "cookie", "type": "read", "item_id": b},
    ]:
        assert worker.request("/v1/events", event)[0] == 202
        if event["type"] in ("delete", "merge"):
            palate.settle()
    palate.settle()

    status, held = worker.request("/v1/users/ann/export")
    assert (status, held["merged_from"], held["labels"]) == (200, ["cookie"], [label])
    assert [(m["item_id"], m["weight"], m["opinion"], m["event_types"]) for m in held["items"]] == [
        (None, -2.4, "disliked", ["delete"]),
        (a, 1.6, "liked", ["purchase"]),
        (b, 0.5, "liked", ["read"]),
    ]
    assert held["items"][1]["time"] == "2001-09-09T01:46:40.000Z"
    assert [event["type"] for event in held["events"]] == ["delete", "merge", "read"]
    assert held["lists"] == {palate.topic("recommendations"): palate.lists()["ann"]}
    assert worker.request("/v1/users/cookie/export")[1]["merged_into"] == ["ann"]

    assert worker.request("/v1/users/ann", method="DELETE")[0] == 202
    palate.settle()
    assert [worker.request(f"/v1/users/{u}/export")[0] for u in ("ann", "cookie")] == [404, 404]
