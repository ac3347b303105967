"""From events to a report, in the library, with every part passing through its stored form."""

import random
from collections import Counter, defaultdict
from itertools import count

import msgspec
import pytest

from palate.inputs.decoding import Limits, RecordDecoder
from palate.recommend.keys import key_of
from palate.recommend.lists.list_ids import ListOrigin
from palate.recommend.lists.scenarios import Scenario, StoredScenario, Variant
from palate.recommend.users import impressions
from palate.recommend.users.applying import Users
from palate.recommend.users.betas import Betas
from palate.recommend.users.events import WeighedEvent, weigh
from palate.recommend.users.user import Listed, User
from palate.records import Event, InvalidRecord
from palate.reports import attribution, totals
from palate.reports.attribution import Outcome
from palate.reports.report import ReportBuilder, ReportRequest

DAY, TODAY = 86_400, 20_000
NOW = TODAY * DAY + 80_000
HOME, CART = ListOrigin("home", 1, "a", "ctn").list_id, ListOrigin("cart", 1, None).list_id
EXPERIMENT = StoredScenario(
    "home", Scenario(variants={"a": Variant(share=0.5), "b": Variant(share=0.5)}), 1, NOW - DAY
)


def stored(value, kind):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(value), type=kind)


class Site:
    def __init__(self):
        self.users, self.fields, self._offsets = Users(), {}, count()
        self._passed_on, self.now = [], 1000 * NOW

    def send(self, user_id, kind, item_id=None, ago=0, **more):
        event = Event(user_id, kind, item_id, timestamp=NOW - ago, **more)
        self._apply(weigh(event, Betas(), 0, next(self._offsets), 1000 * NOW))

    def show(self, user_id, item_ids, list_id=HOME, **more):
        self.send(user_id, "impression", item_ids=list(item_ids), list_id=list_id, **more)

    def lose_what_was_passed_on(self):
        self._passed_on = []

    def count(self):
        while self._passed_on:
            self._apply(self._passed_on.pop(0).event)
        update = totals.Update(stored(self.users.take_feedback().outcomes, list[Outcome]), TODAY)
        self.fields |= update.applied(self._read(update.fields))

    def report(self, **request):
        self.count()
        builder = ReportBuilder(ReportRequest(**request), [EXPERIMENT], TODAY, items=50)
        for day, field in builder.day_fields.items():
            builder.add_day(day, self.fields.get(field))
        return builder.report(self._read(builder.other_fields))

    def counts(self):
        """By scenario: users, impressions, clicks, purchases and revenue."""
        return {row.scenario: msgspec.structs.astuple(row)[3:8] for row in self.report().rows}

    def _apply(self, event):
        self.users.apply(stored(event, WeighedEvent), 0, 0.8, self.now)
        self.users.users[event.user_id] = stored(self.users.users[event.user_id], User | None)
        self._passed_on += self.users.take_forwarded()

    def _read(self, fields):
        return {field: self.fields.get(field) for field in fields}


@pytest.fixture
def site():
    return Site()


@pytest.mark.parametrize(
    ("kind", "after", "clicks", "purchases"),
    [
        ("click", 1800, 1, 0),
        ("view", 0, 1, 0),
        ("read", 1801, 0, 0),
        ("click", -1, 0, 0),
        ("purchase", 7 * DAY, 0, 1),
        ("purchase", 7 * DAY + 1, 0, 0),
        ("add_to_cart", 1, 0, 0),
    ],
)
def test_the_windows(site, kind, after, clicks, purchases):
    site.show("ann", "xyz", ago=8 * DAY)
    site.send("ann", kind, "y", ago=8 * DAY - after, value=2.5)
    assert site.counts() == {"home": (1, 1, clicks, purchases, 2.5 * purchases)}


def test_a_named_list_comes_first_and_then_the_latest_impression(site):
    site.show("ann", "xy", CART, ago=10)
    site.show("ann", "zyx", HOME, ago=20)  # it arrives later, but was shown earlier
    site.send("ann", "read", "x", dwell_seconds=1)
    site.send("ann", "click", "y", list_id=HOME)
    site.send("bob", "click", "y", list_id=HOME)
    site.send("ann", "click", "never shown")
    cart, home = site.report().rows
    assert (cart.clicks, cart.clicks_by_position, cart.variant) == (1, [1], None)
    assert (home.users, home.clicks, home.clicks_by_position) == (2, 2, [0, 1])
    assert +Counter(home.clicks_by_reason) == {"trend": 1}
    assert (home.click_through, home.coverage) == (2, 3 / 50)


def test_only_the_last_500_items_are_kept(site):
    site.show("ann", "xy")
    site.show("ann", map(str, range(499)))
    site.send("ann", "click", "x")
    site.send("ann", "click", "y")
    site.send("ann", "click", "400")
    [row] = site.report().rows
    assert (row.clicks, row.clicks_by_position) == (2, [0, 1, *[0] * 17, 1])


def test_a_user_is_bounded_and_meets_nothing(site):
    for number in range(attribution.MAX_ARMS + 50):
        site.show("ann", map(str, range(1000)), ListOrigin(f"s{number}", 1, None).list_id)
    ann = site.users.users["ann"]
    assert len(impressions.entries(ann.profile.shown)) == 500
    assert len(msgspec.msgpack.encode(ann)) < 18_000
    assert not len(ann.profile.met)


@pytest.mark.parametrize("forged", ["junk", HOME[:-1], HOME.replace(".a.", ".b."), "é" * 5000])
def test_an_unknown_id_is_counted_apart(site, forged):
    site.show("ann", "x")
    site.send("ann", "purchase", "x", list_id=forged, value=3)
    site.show("ann", "y", forged)
    site.show("ann", "z", None)
    site.send("ann", "click", "z")
    report = site.report()
    assert site.counts() == {"home": (1, 1, 0, 0, 0)}
    assert msgspec.structs.astuple(report.unknown_list_id) == (1, 0, 1, 3)
    assert msgspec.structs.astuple(report.no_list_id) == (1, 1, 0, 0)


def test_made_up_scenarios_cannot_swell_a_day(site, monkeypatch):
    monkeypatch.setattr(totals, "MAX_ROWS", 3)
    for number in range(10):
        site.show("ann", "x", ListOrigin(f"s{number}", 1, None).list_id)
    report = site.report()
    assert (len(report.rows), report.unknown_list_id.impressions) == (3, 7)


def test_sandbox_events_and_repeats_are_left_out(site):
    site.show("tester", "x", sandbox=True)
    site.send("tester", "click", "x")
    site.send("tester", "click", "x", list_id=HOME, sandbox=True)
    for _ in range(2):
        site.show("ann", "x", event_id="once")
    site.send("ann", "click", "x", sandbox=True)
    assert site.counts() == {"home": (1, 1, 0, 0, 0)}
    assert site.users.users["tester"].profile.shown


def test_forget_erases_the_impressions_and_the_totals_stay(site):
    site.show("ann", "xy")
    site.send("ann", "click", "x")
    site.send("ann", "forget")
    site.send("ann", "click", "y")
    assert site.counts() == {"home": (1, 1, 1, 0, 0)}
    assert not site.users.users["ann"].profile.shown
    assert not site.users.users["ann"].attribution


def test_a_merge_moves_the_impressions_even_if_a_purchase_overtakes_them(site):
    site.show("visitor", "xy", ago=60)
    site.show("ann", "z", CART, ago=90)
    site.send("ann", "merge", from_user_id="visitor")
    site.send("ann", "purchase", "x", value=4)
    site.count()
    site.send("ann", "click", "y")
    site.send("ann", "click", "z")
    assert site.counts() == {"home": (1, 1, 1, 1, 4), "cart": (1, 1, 1, 0, 0)}


def test_a_type_that_the_settings_define_keeps_its_meaning():
    event = Event("ann", "impression", "x")
    assert weigh(event, Betas(event_types={"impression": 0.1}), 0, 0, 0).beta == 0.1
    assert len(weigh(event, Betas(), 0, 0, 0).item_keys) == 8
    with pytest.raises(InvalidRecord, match="needs `item_ids`"):
        Betas().beta(Event("ann", "impression"))


def test_ill_shaped_new_fields_are_ignored_on_a_topic_and_refused_elsewhere():
    value = b'{"user_id": 1, "type": "read", "item_id": 2, "item_ids": [""], "list_id": {}}'
    ignored = []
    assert RecordDecoder(Limits(), ignored.append).event(value) == Event("1", "read", "2")
    assert ignored == ["item_ids", "list_id"]
    with pytest.raises(InvalidRecord):
        RecordDecoder(Limits()).event(value)


@pytest.mark.parametrize("seed", range(3))
def test_any_window_is_exact_with_days_out_of_order_and_any_batches(site, seed):
    draw, log = random.Random(seed), []
    for _ in range(1500):
        user, ago = f"u{draw.randrange(40)}", draw.choice([*range(9), 100, 364, 365, 900])
        origin = ListOrigin("home", draw.choice([1, 2]), draw.choice("ab"))
        items, kind = draw.sample(range(300), 3), draw.choice(["impression", "click", "purchase"])
        more = {"item_ids": items} if kind == "impression" else {"item_id": "x", "value": 1.5}
        site.send(user, kind, ago=ago * DAY, list_id=origin.list_id, **more)
        log.append((origin, ago, user, kind, items if kind == "impression" else []))
        if draw.random() < 0.1:
            site.count()

    def expected(variant, agos):
        own = [entry for entry in log if entry[0].variant == variant and entry[1] in agos]
        kinds = Counter(kind for *_, kind, _ in own)
        users, items = {entry[2] for entry in own}, {i for entry in own for i in entry[4]}
        counts = kinds["impression"], kinds["click"], kinds["purchase"], 1.5 * kinds["purchase"]
        return len(users), *counts, len(items)

    def found(row):
        return *msgspec.structs.astuple(row)[3:8], row.items_shown

    for days in (1, 2, 5, 30, 364, 365):
        rows = site.report(days=days).rows
        assert [found(row) for row in rows] == [expected(v, range(days)) for v in "ab"]
    by_day = site.report(days=9, by="day").rows
    assert list(map(found, by_day)) == [expected(v, [d]) for v in "ab" for d in range(8, -1, -1)]
    assert not site.report(scenario="cart").rows

    clicks = defaultdict(int)
    for origin, _, user, kind, _ in log:
        if origin[1:3] == (1, "b"):
            clicks[user] += kind == "click"
    arm = totals.load(
        site.fields[totals.arm_field(attribution.Arm("home", 1, "b"))], totals.ArmTotals
    )
    assert (arm.users, arm.sums[0]) == (len(clicks), sum(clicks.values()))
    assert arm.squares[0] == sum(n * n for n in clicks.values())
    assert site.report().experiments[0].variants[1].users == len(clicks)

    assert not any(totals.is_expired(value, TODAY) for value in site.fields.values())
    assert all(totals.is_expired(value, TODAY + 365) for value in site.fields.values())


def test_an_impression_needs_new_lists_only_if_it_could_alter_them_or_has_an_id(site):
    def needs_lists(user_id, item_ids, **more):
        event = Event(user_id, "impression", item_ids=list(item_ids), **more)
        return site.users.needs_lists(weigh(event, Betas(), 0, 0, 0))

    site.send("ann", "read", "w")
    assert needs_lists("ann", "z")
    assert needs_lists("bob", "z")
    site.users.users["ann"].listed = {
        "home": Listed(key_of("x").to_bytes(8, "little", signed=True))
    }
    site.show("ann", "yz")
    assert not needs_lists("ann", "yz")
    assert needs_lists("ann", "yx")
    assert needs_lists("ann", "yz", event_id="e")


def test_a_visitor_who_logs_in_and_sees_a_list_at_once_is_one_user(site):
    site.show("visitor", "x", ago=DAY)
    site.send("ann", "merge", from_user_id="visitor")
    site.show("ann", "y")
    site.send("ann", "click", "y")
    assert site.counts() == {"home": (1, 2, 1, 0, 0)}
    assert [row.users for row in site.report(by="day").rows] == [1, 1]
    assert site.report().experiments[0].variants[0].users == 1


@pytest.mark.parametrize("then", ["forget", "refresh"])
def test_a_purchase_that_waits_for_a_lost_history_is_still_counted(site, then):
    site.send("ann", "merge", from_user_id="visitor")
    site.lose_what_was_passed_on()
    site.send("ann", "purchase", "x", list_id=HOME, value=4)
    assert site.counts() == {}
    site.now += 1000 * (DAY + 1) * (then == "refresh")
    site.send("ann", then)
    assert site.counts() == {"home": (1, 0, 0, 1, 4)}


def test_many_merges_leave_a_bounded_user(site, monkeypatch):
    monkeypatch.setattr("palate.recommend.users.identities.MAX_MERGED", 20)
    site.users = Users(max_met_items=3)
    for number in range(50):
        site.send(f"v{number}", "read", str(number))
        site.send("ann", "merge", from_user_id=f"v{number}")
        site.count()
    ann = site.users.users["ann"]
    assert (len(ann.profile.met), len(ann.merged)) == (30, 20)


def test_the_sandbox_hides_no_impression_and_merges_nobody(site):
    site.show("ann", "x", ago=9)
    site.show("ann", "x", sandbox=True)
    site.send("ann", "click", "x")
    assert site.counts() == {"home": (1, 1, 1, 0, 0)}
    with pytest.raises(InvalidRecord, match="cannot be `sandbox`"):
        site.send("tester", "merge", from_user_id="ann", sandbox=True)


def test_the_order_of_a_users_outcomes_does_not_change_the_count(site):
    site.show("ann", "x", ago=DAY)
    earlier = site.users.take_feedback().outcomes
    site.show("ann", "x")
    site.count()
    update = totals.Update(earlier, TODAY)
    site.fields |= update.applied({field: site.fields.get(field) for field in update.fields})
    assert site.counts() == {"home": (1, 2, 0, 0, 0)}


def test_an_arm_is_unknown_unless_a_scenario_can_have_made_it():
    known = [("home", 1, "a"), ("home", 1, None), ("home", 0, "old"), attribution.NO_LIST_ID]
    unknown = [("home", 1, "z"), ("home", 2, "a"), ("cart", 1, None)]
    found = [attribution.Arm(*arm).is_unknown({"home": EXPERIMENT}) for arm in known + unknown]
    assert found == [False] * 4 + [True] * 3


def test_a_timestamp_of_zero_is_old_and_not_unknown():
    assert weigh(Event("ann", "read", "x", timestamp=0), Betas(), 0, 0, 9000).happened_at(0) == 1
