import time

import pytest

from tests.harness.deployment import Deployment, eventually
from tests.harness.oracle import Oracle
from tests.harness.samples import BOOKS

A, B, C, D = (book["item_id"] for book in BOOKS[:40:10])
# Both tokenisers read ASCII alike.
ITEMS = [book for book in BOOKS if ascii(book) == repr(book)]


@pytest.fixture(scope="module")
def palate(kafka, redis, tmp_path_factory):
    settings = {"ranking": "content", "stop_words": "none", "event_types": "purchase=2"}
    with Deployment(kafka.url, redis.url, tmp_path_factory.mktemp("palate"), **settings) as palate:
        palate.start_worker()
        palate.send("items", ITEMS)
        palate.settle()
        yield palate


def event(user_id, kind, item_id=None, **more):
    return {"user_id": user_id, "type": kind, "item_id": item_id} | more


def list_after(palate, *events):
    palate.send("events", events)
    palate.settle()
    return palate.lists()[str(events[-1]["user_id"])]


def ids(found):
    return [place["item_id"] for place in found["items"]]


def test_reads_ratings_and_deletes_follow_the_formula(palate):
    found = list_after(
        palate,
        event(7, "read", A),
        event("7", "rate", B, rating=5),
        event(7, "read", D, dwell_seconds=2),
        event(7, "delete", C),
        event(7, "purchase", A, event_id=99),
    )
    assert Oracle(ITEMS).fault_in(found["items"], [(A, 0.5), (B, 1), (C, -3), (A, 2)]) is None
    assert (found["user_id"], found["event_id"], len(found["items"])) == ("7", "99", 10)
    assert found["items"][0]["because"] == {"kind": "content", "item_id": A}


def test_refresh_publishes_again_and_changes_nothing(palate):
    first = list_after(palate, event("fresh", "read", A, event_id="1"))
    second = list_after(palate, event("fresh", "refresh"))
    assert second["items"] == first["items"]
    assert second["version"] > first["version"]
    assert second["event_id"] is None


def test_a_refresh_can_filter_its_list(palate):
    first = list_after(palate, event("picky", "read", A))
    second = list_after(palate, event("picky", "refresh", filters={"exclude_ids": ids(first)[:2]}))
    assert ids(second)[:8] == ids(first)[2:]
    assert len(ids(second)) == 10


def test_a_repeated_event_id_is_applied_once(palate):
    again = event("repeater", "rate", A, rating=5, event_id="same")
    others = [event("repeater", "read", B, event_id=n) for n in range(31)]
    found = list_after(palate, again, *others, again)
    assert Oracle(ITEMS).fault_in(found["items"], [(A, 1), *[(B, 0.5)] * 31]) is None


def test_forget_publishes_a_versioned_null_and_later_events_start_afresh(palate):
    before = list_after(palate, event("gone", "read", A))
    assert list_after(palate, event("gone", "forget")) is None
    null = [record for record in palate.read("recommendations") if record.key() == b"gone"][-1]
    assert int(dict(null.headers())["version"]) > before["version"]
    after = list_after(palate, event("gone", "read", B))
    assert Oracle(ITEMS).fault_in(after["items"], [(B, 0.5)]) is None


def test_the_value_names_the_user_whatever_the_key(palate):
    pairs = [(None, event("unkeyed", "read", A)), ("someone else", event("unkeyed", "read", A))]
    palate.send_raw(palate.topic("events"), pairs)
    found = list_after(palate, event("unkeyed", "refresh"))
    assert Oracle(ITEMS).fault_in(found["items"], [(A, 1)]) is None
    assert "someone else" not in palate.lists()


def test_an_event_may_come_before_its_item(palate):
    assert list_after(palate, event("early", "read", "late"))["items"] == []
    late = BOOKS[0] | {"item_id": "late"}
    palate.send("items", [late])
    palate.settle()
    found = list_after(palate, event("early", "refresh"))
    assert Oracle([*ITEMS, late]).fault_in(found["items"], [("late", 0.5)]) is None
    palate.send_raw(palate.topic("items"), [("late", None)])
    palate.settle()
    assert list_after(palate, event("early", "refresh"))["items"] == []


@pytest.mark.parametrize("withdrawal", ["hidden", "erased", "expired"])
def test_a_list_that_holds_a_withdrawn_item_is_refreshed_unasked(palate, withdrawal):
    bystander = list_after(palate, event("bystander", "read", D))
    best = ids(list_after(palate, event(withdrawal, "read", A, event_id="only")))[0]
    item = next(book for book in ITEMS if book["item_id"] == best)
    withdrawn = {
        "hidden": item | {"available": False},
        "erased": None,
        "expired": item | {"expires_at": time.time() + 1},
    }
    palate.send_raw(palate.topic("items"), [(best, withdrawn[withdrawal])])

    eventually(lambda: best not in ids(palate.lists()[withdrawal]), 10)
    lists = palate.lists()
    assert (len(ids(lists[withdrawal])), lists[withdrawal]["event_id"]) == (10, "only")
    assert lists["bystander"] == bystander
    palate.send("items", [item])
    palate.settle()


def test_idle_users_are_erased_after_their_time_to_live(deployment):
    deployment.start_worker(ranking="content", user_ttl_days=3 / 86_400)
    deployment.send("events", [event("idle", "read", A)])

    def only_the_active_user_is_left():
        deployment.send("events", [event("active", "refresh")])
        lists = deployment.lists()
        return lists.get("idle", "not yet") is None and lists["active"]

    eventually(only_the_active_user_is_left)
    assert all(r.value() for r in deployment.read("recommendations") if r.key() == b"active")
