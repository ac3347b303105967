import pytest

from palate.recommend.lists.spec import Pin
from palate.records import Event, Item
from tests.unit.lists.shop import DAY, NOW, Shop

ITEMS = [Item(f"i{n}", text=f"tea word{n % 7} other{n}", group_id=f"g{n // 2}") for n in range(80)]


@pytest.fixture
def shop():
    shop = Shop(ITEMS)
    shop.play(Event(user, "read", item) for user in ("ann", "bob") for item in ("i0", "i9"))
    shop.play(Event(f"u{n}", "read", f"i{n}") for n in range(80))
    return shop


def show(shop, item_ids, times, ago=0):
    shop.play([Event("ann", "impression", item_ids=item_ids, timestamp=NOW - ago)] * times)


@pytest.mark.parametrize(
    "keys", [{}, {"ranking": "content"}, {"source": "popular"}, {"item_ids": ("i3", "i5")}]
)
def test_an_ignored_item_rests_with_its_variants_and_comes_back(shop, keys):
    def listed(**more):
        return {int(item_id[1:]) // 2 for item_id in shop.ids("ann", k=80, **keys, **more)}

    before, [first] = listed(), shop.ids("ann", k=1, **keys)
    show(shop, [first, "not in the catalog"], 4)
    assert listed() == before
    assert listed(max_impressions=4) == before - {int(first[1:]) // 2}
    show(shop, [first], 1)
    assert listed() == listed(now=NOW + 6.9 * DAY) == before - {int(first[1:]) // 2}
    assert listed(max_impressions=6) == listed(now=NOW + 7 * DAY) == before


def test_an_ignored_item_fades_for_that_user_only(shop):
    first, scores, bobs = shop.ids("ann")[0], [], shop.list("bob")
    for _ in range(4):
        scores.append({p.item_id: p.score for p in shop.list("ann")}.get(first, 0))
        show(shop, [first], 1)
    assert scores[0] > scores[1] >= scores[2] >= scores[3]
    assert shop.ids("ann")[0] != first
    assert shop.blend.explain(shop.profile("ann"), first, NOW)["ignored"] < 0
    assert shop.list("bob") == bobs


def test_old_impressions_change_nothing(shop):
    show(shop, shop.ids("ann"), 9, ago=30 * DAY)
    assert shop.list("ann") == shop.list("bob")


def test_acting_on_an_item_clears_its_count(shop):
    show(shop, ["i0", "i9"], 5)
    assert shop.ids("ann", repeats="only") == []
    shop.play([Event("ann", "click", "i9")])
    assert shop.ids("ann", repeats="only") == ["i9"]


def test_candidates_and_pins_never_rest(shop):
    show(shop, ["i20", "i30"], 5)
    candidates = ("i20", "i30", "i40")
    assert shop.list("ann", candidates=candidates) == shop.list("bob", candidates=candidates)
    assert shop.ids("ann", pins=(Pin("i20", 1),))[0] == "i20"
