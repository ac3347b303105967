"""Every rule against plain Python, alone and combined, on seeded random requests."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from palate.recommend.lists.spec import Boost, ListSpec, Pin
from palate.records import Filters
from tests.unit.lists.shop import ATTRIBUTES, NOW, Shop
from tests.unit.where.oracle import random_condition

RULES = ["where", "boosts", "pins", "max_per", "repeats", "offset", "item_ids", "filters"]


@pytest.fixture(scope="module")
def shop():
    return Shop.random(0)


def values_of(item):
    return item.attributes | {"tags": item.tags}


class Case:
    """A random request, and what it should give."""

    def __init__(self, shop, rng, rules):
        self.shop, self.user = shop, rng.choice(list(shop.events))
        ids, self._holds = list(shop.items), {}
        self.context = rng.choice(ids)
        choices = {
            "where": {"where": self._condition(rng)},
            "boosts": {
                "boosts": tuple(
                    Boost(self._condition(rng), by) for by in rng.sample([0.25, 2, 8], 2)
                )
            },
            "pins": {"pins": tuple(map(Pin, rng.sample(ids, 3), rng.sample(range(1, 30), 3)))},
            "max_per": {
                "max_per": {name: rng.randint(1, 9) for name in rng.sample(list(ATTRIBUTES), 2)}
            },
            "repeats": {
                "repeats": rng.choice(["allow", "only"]),
                "exclude_after": rng.choice([(), ("purchase",), ("view", "add_to_cart")]),
            },
            "offset": {"offset": rng.choice([3, 20, 45])},
            "item_ids": {"item_ids": (self.context,)},
            "filters": {"filters": Filters(exclude_tags=("red",), exclude_ids=tuple(ids[::9]))},
        }
        self.keys = {"k": rng.choice([1, 10, 25, 200]), "params": {"p": 1}}
        for rule in rules:
            self.keys |= choices[rule]
        if "item." in repr(self.keys):
            self.keys |= choices["item_ids"]
        self.spec = ListSpec(**self.keys)

    def _condition(self, rng):
        while True:
            text, holds = random_condition(rng, [*ATTRIBUTES, "tags"])
            self._holds[text] = holds
            if 5 < sum(self.holds(text, item) for item in self.shop.items.values()) < 195:
                return text

    def holds(self, text, item):
        return self._holds[text](
            values_of(item), {"p": 1}, values_of(self.shop.items[self.context])
        )

    def group(self, item_id):
        return self.shop.items[item_id].group_id or item_id

    def passes(self, item):
        filters = self.spec.filters
        return (
            item.available
            and item.published_at <= NOW
            and item.item_id not in filters.exclude_ids
            and not {*item.tags} & {*filters.exclude_tags}
            and (not self.spec.where or self.holds(self.spec.where, item))
        )

    def allowed(self):
        shown = {*map(self.group, self.spec.item_ids)}
        items = self.shop.items
        return [i for i, item in items.items() if self.passes(item) and self.group(i) not in shown]

    def qualifying(self):
        events = self.shop.events[self.user]
        met = {self.group(e.item_id) for e in events}
        last = {e.item_id: e.type for e in events if e.type != "remove_from_cart"}
        ended = {self.group(e.item_id) for e in events if e.type in (self.spec.exclude_after or ())}
        repeatable = {
            e.item_id
            for e in events
            if last.get(e.item_id) != "delete" and self.group(e.item_id) not in ended
        }
        return [
            i
            for i in self.allowed()
            if (self.spec.repeats and i in repeatable)
            or (self.spec.repeats != "only" and self.group(i) not in met)
        ]

    def pins(self):
        kept, allowed = {}, self.allowed()
        for pin in sorted(self.spec.pins or (), key=lambda pin: pin.position):
            if pin.item_id in allowed:
                kept.setdefault(self.group(pin.item_id), pin)
        return list(kept.values())

    def odds(self, item_id):
        odds = 1
        for boost in self.spec.boosts or ():
            odds *= boost.by if self.holds(boost.where, self.shop.items[item_id]) else 1
        return odds

    def capped(self, item_id):
        """What the item counts towards, with each one's limit."""
        limits = {("group", self.group(item_id)): 1}
        for name, most in (self.spec.max_per or {}).items():
            value = self.shop.items[item_id].attributes.get(name, [])
            limits |= {(name, v): most for v in (value if isinstance(value, list) else [value])}
        return limits

    def whole_list(self, best_first):
        pins, listed = self.pins(), []
        counts = Counter(value for pin in pins for value in self.capped(pin.item_id))
        for item_id in best_first:
            if all(counts[value] < most for value, most in self.capped(item_id).items()):
                counts.update(list(self.capped(item_id)))
                listed.append(item_id)
        for pin in pins:
            listed.insert(pin.position - 1, pin.item_id)
        return listed

    def page(self, whole):
        return whole[self.spec.offset :][: self.spec.k]


def cases(shop, rules, count):
    rng = random.Random(repr(rules))
    for _ in range(count):
        yield Case(shop, rng, rules or rng.sample(RULES, rng.randint(2, len(RULES))))


ALONE_AND_COMBINED = pytest.mark.parametrize(
    ("rules", "count"), [*(([rule], 6) for rule in RULES), ([], 50)], ids=[*RULES, "combined"]
)


@ALONE_AND_COMBINED
def test_the_newest_items_are_listed_exactly_by_the_rules(shop, rules, count):
    for case in cases(shop, rules, count):

        def score(item_id, case=case):
            return case.odds(item_id) / (1 + (NOW - shop.items[item_id].published_at) / 86_400)

        whole = case.whole_list(sorted(case.qualifying(), key=score, reverse=True))
        assert shop.ids(case.user, source="new", **case.keys) == case.page(whole), case.keys


@ALONE_AND_COMBINED
def test_content_lists_are_exact_under_the_rules(shop, rules, count):
    for case in cases(shop, rules, count):
        ids = tuple(case.qualifying())
        context = {"item_ids": case.spec.item_ids}
        cosines = {
            p.item_id: p.score for p in shop.list(case.user, "content", candidates=ids, **context)
        }
        scores = {i: cosine * case.odds(i) for i, cosine in cosines.items() if cosine > 1e-6}
        whole = case.whole_list(sorted(scores, key=lambda i: (-scores[i], i)))
        assert shop.ids(case.user, "content", **case.keys) == case.page(whole), case.keys


@pytest.mark.parametrize("source", ["personal", "popular"])
@ALONE_AND_COMBINED
def test_learned_lists_obey_the_rules_and_are_full_and_pages_agree(shop, source, rules, count):
    for case in cases(shop, rules, count):
        keys = case.keys | {"source": source}
        places = shop.list(case.user, **keys | {"k": 1000, "offset": 0})
        whole, pinned = [place.item_id for place in places], {pin.item_id for pin in case.pins()}
        ranked = [item_id for item_id in whole if item_id not in pinned]
        assert {*ranked} <= {*case.qualifying()}, keys
        # Offering every other qualifying item afterwards adds nothing.
        assert whole == case.whole_list([*ranked, *case.qualifying()]), keys
        assert shop.ids(case.user, **keys) == case.page(whole), keys
        assert all(a.score >= b.score for a, b in pairwise(places))


@pytest.mark.parametrize("ranking", ["blend", "content"])
@pytest.mark.parametrize("source", ["personal", "similar", "new"])
def test_reranking_returns_every_candidate_that_passes(shop, ranking, source):
    rng = random.Random(0)
    for case in cases(shop, [], 12):
        met = [event.item_id for event in shop.events[case.user]]
        given = [*rng.sample(list(shop.items), 40), *met, "unknown1", "unknown2"]
        rng.shuffle(given)
        keys = case.keys | {"source": source, "offset": 0, "candidates": tuple(given)}
        found = shop.ids(case.user, ranking, **keys)
        assert found[-2:] == [i for i in given if i not in shop.items]
        passing = {i for i in given if i in shop.items and case.passes(shop.items[i])}
        assert sorted(found[:-2]) == sorted(passing), keys
        assert shop.ids(case.user, ranking, **keys | {"offset": 7}) == found[7:]


def test_a_boost_multiplies_the_blends_odds(shop):
    ids = tuple(shop.ids("1", k=30))
    plain = {p.item_id: p.score for p in shop.list("1", candidates=ids)}
    boosts = (Boost("'big' in tags", 3),)
    boosted = {p.item_id: p.score for p in shop.list("1", candidates=ids, boosts=boosts)}
    gains = [boosted[i] / plain[i] / (3 if "big" in shop.items[i].tags else 1) for i in ids]
    assert gains == pytest.approx([gains[0]] * len(ids), rel=0.02)
    assert gains[0] < 0.9


def test_a_boost_can_lift_an_item_that_was_no_candidate():
    shop = Shop.random(1, items=1500, users=10)
    far = shop.ids("1", k=1000)[-1]
    boosts = (Boost("item_id == params.p", 1000),)
    assert far in shop.ids("1", boosts=boosts, params={"p": far})


@pytest.mark.parametrize("source", ["personal", "similar", "related", "popular", "new"])
def test_a_batch_gives_the_lists_of_one_at_a_time(shop, source):
    for case in cases(shop, [], 6):
        keys, users = case.keys | {"source": source}, list(shop.events)[:6]
        profiles = [shop.profile(user) for user in users]
        together = shop.recommenders["blend"].lists(profiles, ListSpec(**keys), NOW).items
        assert together == [shop.list(user, **keys) for user in users], keys


@pytest.mark.parametrize("source", ["personal", "similar", "related", "new"])
@pytest.mark.parametrize("user", [None, "2"])
def test_the_order_never_depends_on_k_with_a_cart_and_diversity(shop, source, user):
    rng = random.Random(0)
    for _ in range(5):
        keys = {"source": source, "item_ids": tuple(rng.sample(list(shop.items), 3))}
        keys["diversity"] = rng.choice([0, 0.6])
        whole = shop.ids(user, k=120, **keys)
        assert len(whole) == len({*whole}) > 5
        for k in (1, 4, 9, 10, 11, 20, 21, 100):
            assert shop.ids(user, k=k, **keys) == whole[:k]
