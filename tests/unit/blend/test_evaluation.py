import random

import msgspec
import pytest

from palate.recommend.evaluation.baselines import Favourites, Popularity
from palate.recommend.evaluation.evaluate import Task, evaluate, run_tasks
from palate.recommend.evaluation.metrics import gains, measure
from palate.recommend.evaluation.replay import Replay, replay
from palate.recommend.evaluation.targets import LogTooSmall, Target, Targets
from palate.recommend.evaluation.tune import tune
from palate.recommend.keys import key_of
from palate.recommend.lists.scenarios import Scenario
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.users.betas import Betas
from palate.records import Event, Filters, InvalidRecord, Item
from tests.unit.blend.world import NOW, Site, library, orders, reads, text_on

SETTINGS = Betas(), ContentOptions(), BlendOptions()


def timed(events):
    return [msgspec.structs.replace(e, timestamp=NOW + at) for at, e in enumerate(events)]


def test_targets_are_first_likes_of_known_items_by_users_with_history():
    events = [
        Event("ann", "read", "0-0"),  # no history
        Event("ann", "read", "0-1", dwell_seconds=1),
        Event("ann", "read", "0-1", event_id="x"),
        Event("ann", "read", "0-2", event_id="x"),
        Event("ann", "read", "0-0"),
        Event("ann", "rate", "0-3", rating=3),
        Event("ann", "read", "unknown"),
        Event("ann", "refresh"),
        Event("ann", "forget"),
        Event("ann", "delete", "0-0"),
        Event("bob", "read", "0-9"),
        Event("bob", "rate", "0-0", rating=5),
        Event("ann", "read", "0-1"),
    ]
    assert Targets(library(), events, Betas()).eligible(part=(0, 1)) == [
        Target(2, "ann", ("0-1",), cold=True),
        Target(11, "bob", ("0-0",), cold=False),
        Target(12, "ann", ("0-1",), cold=True),
    ]


def test_a_basket_a_time_and_a_visit_are_each_predicted_from_before_them():
    def like(user, item_id, time, basket=None):
        return Event(user, "purchase", item_id, timestamp=NOW + time, basket_id=basket)

    events = [
        like("ann", "0-0", 0, "first"),
        like("ann", "0-1", 1, "first"),
        like("ann", "0-2", 5_000, "second"),
        like("ann", "0-0", 5_001, "second"),
        like("bob", "0-9", 5_100),
        like("ann", "0-3", 5_100),
        like("ann", "0-4", 5_100),
    ]

    def found(*kind):
        targets = Targets(library(), events, Betas()).eligible(*kind, (0, 1))
        return [(target.position, *target.item_ids) for target in targets]

    assert found("next_event", None) == [(2, "0-2"), (4, "0-3"), (4, "0-4")]
    assert found("next_visit", None) == [(2, "0-2", "0-3", "0-4")]
    assert found("next_visit", "allow") == [(2, "0-2", "0-0", "0-3", "0-4")]
    assert found("next_visit", "only") == [(2, "0-0")]


def test_a_visit_is_scored_against_the_best_list_of_that_length():
    visit = Target(0, "ann", ("a", "b", "c"), cold=False)
    found = gains([visit] * 2, [["a", "b"], ["x", "c"]], k=2)
    assert found == pytest.approx([1, 0.6309 / 1.6309], abs=1e-4)


def test_an_order_log_is_judged_by_the_next_order():
    report = evaluate(library(), orders()[0], *SETTINGS, targets=100)
    assert report.has_times
    for scores in (report, report.next_visit):  # only an order's other lines show its topic
        assert scores.rankings["content"].hit_rate.value < 0.2
    ndcg = {name: quality.ndcg.value for name, quality in report.with_repeats.rankings.items()}
    assert ndcg["favourites"] > 0.6 > 5 * ndcg["trending"]
    assert ndcg["blend"] > 0.95 * ndcg["favourites"]


def test_every_ranking_follows_the_scenario():
    events, scenario = orders(users=20)[0], Scenario(k=3, repeats="only", where="'shelf1' in tags")
    task = Task(scenario, 3, Targets(library(), events, Betas()).eligible("next_visit", "only"))
    run_tasks(Replay(library(), *SETTINGS), events, [task])
    assert len(task.lists) == 5
    for lists in task.lists.values():
        assert any(lists)
        for target, listed in zip(task.targets, lists, strict=True):
            own = {e.item_id for e in events[: target.position] if e.user_id == target.user_id}
            assert set(listed) <= {item_id for item_id in own if item_id.startswith("1-")}


def test_tuning_follows_the_next_visit_and_the_scenario():
    keys = {"scenario": Scenario(repeats="allow"), "targets": 20}
    tuning = tune(library(), orders(users=20)[0], *SETTINGS, **keys)
    assert (tuning.horizon, tuning.has_times) == ("next_visit", True)
    assert tuning.current_quality.ndcg.value > 0.5


def test_the_figures_are_those_of_the_definitions():
    targets = [Target(n, f"user{n}", ("a",), cold=n % 4 == 1) for n in range(400)]
    quality = measure(targets, [["a", "b"], ["b", "c", "a"], ["d"], []] * 100, catalog_size=8)
    assert (quality.hit_rate.value, quality.ndcg.value) == (0.5, 0.375)
    assert (quality.cold_ndcg.value, quality.coverage.value) == (0.5, 0.5)
    assert quality.hit_rate.high - 0.5 == pytest.approx(1.96 * 0.5 / 400**0.5, rel=0.15)


def test_intervals_allow_for_targets_that_share_a_user():
    targets = [Target(n, f"user{n // 20}", ("a",), cold=False) for n in range(400)]
    quality = measure(targets, [["a"]] * 200 + [[]] * 200, catalog_size=8)
    assert quality.hit_rate.high - 0.5 == pytest.approx(1.96 * 0.5 / 20**0.5, rel=0.15)
    assert quality.cold_ndcg is None


@pytest.mark.parametrize(
    ("habit", "expert"), [("topic", "content"), ("fashion", "trending"), ("path", "blend")]
)
def test_the_blend_keeps_up_with_the_ranking_that_suits_the_log(habit, expert):
    report = evaluate(library(), reads(habit, users=250), *SETTINGS)
    ndcg = {name: quality.ndcg.value for name, quality in report.rankings.items()}
    assert (report.targets, report.users) == (350, 50)
    assert (report.has_times, report.next_visit, report.with_repeats) == (False, None, None)
    assert ndcg[expert] > 3 * ndcg["popularity"]
    assert ndcg["blend"] > 0.8 * ndcg[expert]


def test_nothing_predicts_a_random_log():
    report = evaluate(library(), reads("random", users=250), *SETTINGS)
    assert max(quality.hit_rate.value for quality in report.rankings.values()) < 0.07


def test_no_future_event_or_item_changes_a_list():
    events, cut = timed(reads("fashion", users=80)), 403
    targets = [t for t in Targets(library(), events, Betas()).eligible(part=(0, 1)) if t[0] <= cut]
    rng = random.Random(2)
    later = [Item(f"late{n}", text=text_on(n % 3, rng), published_at=NOW + 500) for n in range(99)]
    # Even the last target's own item is replaced, as its list comes before it.
    future = [Event(event.user_id, "read", rng.choice(later).item_id) for event in events[cut:]]

    def lists(items, log):
        task = Task(Scenario(), 10, targets)
        run_tasks(Replay(items, *SETTINGS), log, [task])
        return task.lists

    expected = lists(library(), events)
    assert len(expected["blend"]) == len(targets)
    assert lists(later + library()[::-1], timed(events[:cut] + future)) == expected
    earlier = [msgspec.structs.replace(item, published_at=NOW + 100) for item in later]
    assert lists(earlier + library(), events) != expected


def test_a_replay_ends_with_the_profiles_and_all_the_items():
    events = timed([*reads("topic", users=30), Event("user0", "forget"), Event("idle", "refresh")])
    calls = []
    items = [*library(), Item("late", published_at=2 * NOW)]
    state = replay(items, events, *SETTINGS, progress=lambda *call: calls.append(call))
    site = Site().play(events[8:-2])
    assert state.profiles.keys() == {*site.profiles, "idle"}
    for user, profile in state.profiles.items():
        assert (profile.met[["key", "weight"]] == site.profile(user).met[["key", "weight"]]).all()
    assert (len(state.catalog), state.catalog.unfitted_share) == (301, 0)
    assert state.blend.weights() != Site().blend.weights()
    assert calls[-1] == (len(events), len(events))


@pytest.mark.parametrize("blend_options", [None, BlendOptions()])
def test_tuning_shortens_the_memory_of_users_who_change_topic(blend_options):
    runs = reads("topic", users=400, each=3)
    events = [Event(f"user{at // 24}", "read", event.item_id) for at, event in enumerate(runs)]
    tuning = tune(library(), events, Betas(alpha=1), ContentOptions(), blend_options)
    assert tuning.best.alpha < 1
    assert tuning.best == Betas(alpha=tuning.best.alpha)
    assert tuning.tried == 7
    change = tuning.best_quality.ndcg.value - tuning.current_quality.ndcg.value
    assert tuning.gain.value == pytest.approx(change, abs=1e-5)


def test_tuning_does_not_look_at_the_last_fifth():
    events = reads("topic", users=100)
    others = events[:640] + reads("random", users=100)[640:]
    first, second = (tune(library(), log, *SETTINGS) for log in (events, others))
    assert first.best == second.best
    assert first.best_quality != second.best_quality


def test_a_log_that_cannot_be_scored_says_why():
    with pytest.raises(LogTooSmall, match=r"only 0 events .* 1,200 events, 0 name one of the 1 "):
        Targets([Item("other")], reads("topic"), Betas()).required()
    with pytest.raises(LogTooSmall):
        evaluate([], [], *SETTINGS)
    with pytest.raises(InvalidRecord, match="event 2: unknown `type` 'buy'"):
        evaluate(library(), [Event("ann", "read", "0-0"), Event("ann", "buy", "0-1")], *SETTINGS)


def test_favourites_of_one_order_go_by_their_trend():
    catalog = Site().catalog
    popularity = Popularity(catalog)
    favourites = Favourites(catalog, popularity)
    for item_id in ("1-1", "2-2", "2-2", "2-2", "3-3", "3-3"):
        popularity.count(key_of(item_id))
        favourites.count("ann", item_id, 1)
    listable = catalog.allowed(Filters(), 0)
    assert favourites.best("ann", 3, listable, 50_000) == ["2-2", "3-3", "1-1"]
