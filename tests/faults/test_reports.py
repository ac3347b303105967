"""Simulated readers use the real service, and its reports must equal their own counts."""

import json
import signal
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime

import msgspec
import pytest
from prometheus_client.parser import text_string_to_metric_families

from palate.recommend.lists.list_ids import ListOrigin
from palate.records import Item
from palate_service.demo.readers import Readers
from tests.faults import faults
from tests.faults.faults import SOON_MISSED
from tests.harness.deployment import eventually
from tests.harness.traffic import ITEMS

HOUR = 3600
COUNTS = ("impressions", "clicks", "purchases")


class Site:
    """Shows lists to the readers, and keeps its own books. Their visits are dated in the past."""

    def __init__(self, trial):
        self.trial, self._time = trial, time.time() - 100 * HOUR
        self._readers = Readers(msgspec.convert(ITEMS, list[Item]), 150)
        self._visits = []

    @property
    def worker(self):
        return self.trial.running[0]

    def get(self, path, worker=None):
        """A worker answers 503 while it catches up."""

        def answer():
            status, body = (worker or self.worker).request(path)
            assert status in (200, 503), body
            return status == 200 and body

        return eventually(answer)

    def visits(self, count=60):
        """Their events, still to be sent. One in five has an id, and is sent twice."""
        events = []
        for number in range(count):
            reader, scenario = self._readers.next_reader(), ("default", "home")[number % 2]
            found = self.get(f"/v1/users/{reader.user_id}/recommendations?scenario={scenario}")
            self._time += 300
            item_ids = [place["item_id"] for place in found["items"]]
            visit = self._readers.visit(reader, item_ids, found["list_id"], self._time)
            day = datetime.fromtimestamp(self._time, UTC).date().isoformat()
            self._visits += [(found, day, visit)] if item_ids else []
            for event in map(msgspec.to_builtins, visit.events):
                repeated = event | {"event_id": f"{self._time} {len(events)}"}
                events += [event] if number % 5 else [repeated, repeated]
        return events

    def own_rows(self, by_day):
        rows = defaultdict(lambda: defaultdict(Counter))
        for found, day, visit in self._visits:
            row = rows[found["scenario"], found["variant"], day if by_day else None]
            row["users"][found["user_id"]] += 1
            row["items"].update(place["item_id"] for place in found["items"])
            row["positions"].update(visit.clicked)
            row["reasons"].update(found["items"][at]["because"]["kind"] for at in visit.clicked)
            row["counts"].update(
                impressions=1, clicks=len(visit.clicked), purchases=len(visit.prices)
            )
            row["cents"].update(revenue=round(100 * sum(visit.prices)))
        return {
            key: (
                *(len(row["users"]), len(row["items"]), +row["positions"], +row["reasons"]),
                *(+row["counts"], row["cents"]["revenue"]),
            )
            for key, row in rows.items()
        }

    def assert_exact(self):
        self.trial.settle()
        for query in ("", "?by=day"):
            first, *others = [self.get(f"/v1/reports{query}", w) for w in self.trial.running]
            assert all(other == first for other in others)
            assert reported_rows(first) == self.own_rows(by_day=bool(query))
        assert not [worker.log for worker in self.trial.workers if worker.has_crashed]


def reported_rows(report):
    return {
        (row["scenario"], row["variant"], row["day"]): (
            row["users"],
            row["items_shown"],
            +Counter(dict(enumerate(row["clicks_by_position"]))),
            +Counter(row["clicks_by_reason"]),
            +Counter({name: row[name] for name in COUNTS}),
            round(100 * row["revenue"]),
        )
        for row in report["rows"]
    }


@pytest.fixture(scope="module")
def site(new_trial):
    with new_trial(ranking="blend") as trial:
        worker = trial.start_worker(command=SOON_MISSED)
        assert worker.request("/v1/scenarios/default", {"k": 8}, "PUT")[0] == 200
        trial.run("experiment", "home", "--share", 0.4)
        trial.send(
            "events", [{"user_id": 0, "type": "read", "item_id": i["item_id"]} for i in ITEMS]
        )
        trial.settle()
        made_up = {"user_id": 0, "type": "click", "item_id": ITEMS[0]["item_id"]}
        trial.send("events", [made_up | {"list_id": ListOrigin("none", 1, None).list_id}])
        site = Site(trial)
        trial.send("events", site.visits(240))
        site.assert_exact()
        yield site


def test_the_command_and_prometheus_say_the_same(site):
    report = site.get("/v1/reports")
    assert all(sum(row[name] for row in report["rows"]) for name in COUNTS)
    assert json.loads(site.trial.run("report", "--json").stdout) == report
    [experiment] = report["experiments"]
    assert [(v["variant"], v["share"]) for v in experiment["variants"]] == [
        ("popular", 0.4),
        ("palate", 0.6),
    ]
    assert [change["scenario"] for change in report["changes"]] == ["default", "home"]
    table = site.trial.run("report", "--scenario", "home", "--by", "day").stdout
    assert experiment["summary"] in table
    assert "default" not in table
    assert "has variants already" in site.trial.run("experiment", "home", check=False).stderr
    assert site.worker.request("/v1/reports?days=0")[0] == 400
    assert report["unknown_list_id"]["clicks"] == 1

    families = {f.name: f for f in text_string_to_metric_families(site.get("/metrics"))}
    clicks = {s.labels["variant"]: s.value for s in families["palate_report_clicks"].samples}
    assert clicks == {row["variant"] or "": row["clicks"] for row in report["rows"]}


def test_impressions_rotate_a_published_list_and_are_exported_until_forgotten(site):
    def send(kind, **more):
        site.trial.send("events", [{"user_id": "ann", "type": kind, "sandbox": True} | more])

    def listed():
        site.trial.settle()
        return [place["item_id"] for place in site.trial.lists()["ann"]["items"]]

    send("read", item_id=ITEMS[0]["item_id"])
    before = listed()
    for _ in range(5):
        send("impression", item_ids=before)
    assert not set(listed()) & set(before)
    export = site.get("/v1/users/ann/export")
    assert [shown["item_id"] for shown in export["impressions"]] == 5 * before
    assert export["events"][-1]["item_ids"] == before
    assert site.get("/v1/users/reader-0/export")["exposures"]

    send("forget")
    send("refresh")
    site.assert_exact()
    assert site.get("/v1/users/ann/export")["impressions"] == []


@pytest.mark.parametrize("step", ["amid outcomes", "after save", "after totals"])
def test_a_kill(site, step):
    worker, events = site.worker, site.visits()
    faults.arm(site.trial, worker, step)
    site.trial.send("events", events)
    assert worker.process.wait(60) == -signal.SIGKILL
    site.trial.start_worker(command=SOON_MISSED)
    site.assert_exact()


def test_redis_is_rebuilt_beside_a_second_worker_and_even_with_no_event_log(site, redis):
    site.trial.start_worker(command=SOON_MISSED)
    with faults.rolled_back(redis):
        site.trial.send("events", site.visits())
        site.trial.settle()
    site.trial.send("events", site.visits())
    site.assert_exact()

    events = site.visits()
    faults.wipe(redis)
    site.trial.send("events", events)
    site.assert_exact()

    site.trial.drop_records("event-log")
    faults.wipe(redis)
    site.assert_exact()
