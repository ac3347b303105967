"""How much a like counts: by its strength, its time and its user's history."""

import random

import pytest

from palate.recommend.keys import key_of
from palate.recommend.storage.formats import decode_snapshot
from palate.records import Event
from tests.unit.blend.world import NOW, Site, library, reads, timed, topic_of

DAY = 86_400
IDS = [item.item_id for item in library()]


def crowd(name, size, item_id, kinds=("read",), timestamp=None):
    return [
        Event(f"{name}{user}", kind, item_id, timestamp=timestamp)
        for user in range(size)
        for kind in kinds
    ]


def in_turns(*crowds):
    """Each user's events stay in order."""
    return sorted((e for events in crowds for e in events), key=lambda e: key_of(e.user_id))


@pytest.mark.parametrize(
    ("kinds", "first"), [(("view", "add_to_cart", "purchase"), "1-1"), (("view",) * 3, "2-2")]
)
def test_a_stronger_event_adds_the_difference_and_a_repeat_nothing(kinds, first):
    events = in_turns(crowd("a", 60, "1-1", kinds), crowd("b", 66, "2-2", ["view"]))
    site = Site().play(events)
    assert site.slow_count("1-1") == pytest.approx(240 if first == "1-1" else 60, rel=0.01)
    assert site.slow_count("2-2") == pytest.approx(66, rel=0.01)
    if first == "1-1":
        assert site.ids("newcomer")[0] == first


def test_a_backfill_does_not_top_the_live_list():
    site = Site().play(crowd("live", 6, "1-1", timestamp=NOW - 60) + crowd("now", 6, "2-2"))
    site.play(crowd("old", 40, "9-9", timestamp=NOW - 90 * DAY))
    assert set(site.ids("newcomer", 2)) == {"1-1", "2-2"}
    assert site.slow_count("9-9") < 3


def test_a_backfill_is_late_on_a_site_with_a_user_a_season():
    site = Site()
    for ago in range(40, -1, -1):
        site.play(crowd(f"live{ago}-", 1, "1-1"), now=NOW - ago * 100 * DAY)
    site.play(crowd("old", 40, "9-9", timestamp=NOW - 90 * DAY))
    assert site.slow_count("9-9") < 3
    assert site.ids("newcomer")[0] == "1-1"


@pytest.mark.parametrize("timestamp", [None, NOW + 9_000 * DAY])
def test_one_id_does_not_move_the_present_of_an_old_log(timestamp):
    site = Site().play(crowd("a", 20, "1-1", timestamp=NOW - 900 * DAY))
    site.play(Event("eve", "read", item_id, timestamp=timestamp) for item_id in IDS[:5])
    site.play(crowd("b", 30, "2-2", timestamp=NOW - 900 * DAY + 600))
    assert site.slow_count("2-2") == pytest.approx(30, rel=0.02)


def test_an_old_log_takes_over_the_present_once_most_events_are_its_own():
    site = Site().play(crowd("tester", 200, "1-1"), batch=200)
    old = [Event(f"u{n}", "read", IDS[n % 200], timestamp=NOW - 900 * DAY) for n in range(12_000)]
    site.play(old, batch=500).play(crowd("b", 30, "9-29", timestamp=NOW - 900 * DAY))
    assert site.slow_count("9-29") == pytest.approx(30, rel=0.02)


def test_a_quiet_night_keeps_the_trends():
    site = Site().play(crowd("a", 20, "1-1", timestamp=NOW - DAY)).play(crowd("b", 3, "2-2"))
    assert site.slow_count("1-1") == pytest.approx(20, rel=0.01)
    assert "1-1" in site.ids("newcomer", 2)


def test_a_batch_is_counted_in_the_order_of_its_times():
    events = timed(reads("fashion", users=40), step=1)
    by_partition = sorted(events, key=lambda event: key_of(event.user_id) % 12)
    live, bulk = Site().play(events, batch=8), Site().play(by_partition, batch=len(events))
    statistics = [decode_snapshot(site.blend.snapshot())[0] for site in (live, bulk)]
    assert statistics[0].items == statistics[1].items


def test_the_partition_that_is_read_last_does_not_set_the_trend():
    """Each day has its own article, and the last partition's users left a week before the end."""
    days = [crowd(f"day{d}-", 48, IDS[d], timestamp=NOW - (20 - d) * DAY) for d in range(20)]
    site = Site(pinned_weights={"trend": 1.0})
    for partition in range(12):
        own = [
            event for day in days[: 13 if partition == 11 else 20] for event in day[partition::12]
        ]
        site.play(own, batch=len(own))
    assert site.ids("newcomer")[0] == IDS[19]


@pytest.fixture(scope="module")
def regulars():
    """Forty users who follow the news."""
    rng = random.Random(0)
    log = [
        Event(f"user{rng.randrange(40)}", "read", IDS[n // 12 + rng.randrange(4)])
        for n in range(2_400)
    ]
    return Site().play(log, batch=4)


@pytest.mark.parametrize(("name", "size", "reach"), [("new", 2, (0, 0.1)), ("user", 6, (0.5, 1))])
def test_new_ids_cannot_put_an_item_in_the_regulars_lists(regulars, name, size, reach):
    site = Site()
    site.blend.restore(regulars.blend.snapshot())
    site.profiles = dict(regulars.profiles)
    site.play(crowd(name, size, "9-29"))
    share = sum("9-29" in site.ids(f"user{user}") for user in range(10, 40)) / 30
    assert reach[0] <= share <= reach[1]


def test_a_few_new_ids_are_no_second_user(regulars):
    site = Site()
    site.blend.restore(regulars.blend.snapshot())
    site.profiles = dict(regulars.profiles)

    def reach():
        return sum("9-29" in site.ids(f"user{user}") for user in range(1, 40))

    site.do("user0", "read", "9-29")
    before = reach()
    site.play(crowd("new", 20, "9-29"))
    assert reach() <= before < 39


def test_a_site_whose_visitors_are_all_new_keeps_its_trends():
    site = Site().play([Event(f"u{n}", "read", IDS[n % 200]) for n in range(3_000)], batch=500)
    assert site.play(crowd("a", 30, "9-29")).slow_count("9-29") == pytest.approx(30, rel=0.01)


@pytest.mark.parametrize(
    ("ratings", "is_liked"), [((1, 5), True), ((5, 5, 5, 5, 5, 5, 5, 5, 1), False)]
)
def test_the_latest_opinion_decides(ratings, is_liked):
    site = Site()
    for rating in ratings:
        site.do("ann", "rate", "3-0", rating=rating)
    assert (site.profile("ann").met["weight"][0] > 0) != is_liked  # the formula is unchanged
    assert {topic_of(item_id) == "3" for item_id in site.ids("ann")} == {is_liked}


def test_an_import_teaches_the_ranker_to_follow_the_news():
    rng = random.Random(0)
    news = [
        Event(f"u{rng.randrange(240)}", "read", IDS[n // 20 + rng.randrange(3)])
        for n in range(4_000)
    ]
    news, site = timed(news, step=720), Site()
    for partition in range(12):
        own = [event for event in news if key_of(event.user_id) % 12 == partition]
        site.play(own, batch=len(own))
    latest = {event.item_id for event in news[-200:]}
    firsts = [site.ids(f"u{user}", 1)[0] for user in range(40)]
    assert sum(item_id in latest for item_id in firsts) >= 36
