"""What each source lists, on shops small enough to count by hand."""

import random
from collections import Counter

import msgspec
import numpy as np
import pytest

from palate.recommend.lists.spec import Boost, ListKeys, ListSpec, Pin
from palate.recommend.recommender import Recommender
from palate.recommend.statistics import daily
from palate.recommend.statistics.lines import LINE
from palate.recommend.users.betas import Betas
from palate.records import Event, InvalidRecord, Item
from tests.unit.lists.shop import DAY, NOW, Shop


def plain_shop(*names, **options):
    return Shop([Item(name, text=f"about{name}") for name in names], **options)


def order(user, *item_ids, days_ago=0, kind="purchase"):
    time = NOW - days_ago * DAY
    return [Event(user, kind, i, timestamp=time, basket_id=f"{user} {time}") for i in item_ids]


@pytest.mark.parametrize("seed", range(3))
def test_popular_counts_the_likes_of_a_type_in_a_window(seed):
    rng, names = random.Random(seed), [f"item{number}" for number in range(12)]
    shop, likes = plain_shop(*names), []
    for user in range(300):
        like = rng.choice(names), rng.choice(["view", "purchase"]), rng.randrange(40)
        likes.append(like)
        shop.play(order(user, like[0], kind=like[1], days_ago=like[2]))
        if user % 100 == 0:  # a window that has been asked for is kept up
            shop.list(source="popular", event_type="purchase", window_days=7)
    for kind, days in [(None, 7), ("purchase", 7), ("view", 1), ("purchase", 365)]:
        counts = Counter(i for i, own, age in likes if age <= days and kind in (None, own))
        places = shop.list(source="popular", event_type=kind, window_days=days, k=12)
        assert len(places) == 12
        for place in places:
            share = counts[place.item_id] / max(counts.values())
            assert place.score == pytest.approx(share, abs=1e-3)


def test_one_user_cannot_make_an_item_popular():
    shop = plain_shop("pushed", "liked")
    for hour in range(300):
        shop.play(order("eve", "pushed", days_ago=(300 - hour) / 24))
    for user in range(8):
        shop.play(order(user, "liked"))
    assert shop.ids(source="popular") == ["liked", "pushed"]


def test_related_gives_the_share_of_an_items_baskets():
    shop = plain_shop("cup", "saucer", "spoon", "lamp")
    for user, other in enumerate(["saucer", "saucer", "saucer", "spoon"]):
        shop.play(order(user, "cup", other))
    shop.play(order(0, "lamp", "spoon", days_ago=-1))
    places = shop.list(source="related", item_ids=("cup",))
    assert [(p.item_id, p.score, p.because.item_id) for p in places] == [
        ("saucer", 0.75, "cup"),
        ("spoon", 0.25, "cup"),
    ]
    assert shop.ids("3", source="related", item_ids=("cup",)) == ["saucer"]


def test_related_counts_only_the_type_and_days_asked_for():
    shop = plain_shop("cup", "bought", "viewed", "old")
    shop.play(order("a", "cup", "old", days_ago=50))
    shop.play(order("b", "cup", "bought") + order("c", "cup", "viewed", kind="view"))
    keys = {"source": "related", "item_ids": ("cup",)}
    assert shop.ids(**keys, event_type="purchase") == ["bought", "old"]
    assert sorted(shop.ids(**keys, window_days=7)) == ["bought", "viewed"]


def test_a_flood_of_views_evicts_no_orders():
    shop = plain_shop("cup", "saucer", "a", "b", max_learned_items=100)
    shop.play(order("buyer", "cup", "saucer"))
    shop.play(event for user in range(2000) for event in order(user, "a", "b", kind="view"))
    assert shop.ids(source="related", item_ids=("cup",)) == ["saucer"]


def test_the_counts_survive_a_snapshot():
    old = Shop.random(2)
    new = Shop(list(old.items.values())[::-1])
    new.blend.restore(old.blend.snapshot())
    for keys in ({"source": "popular"}, {"source": "related", "item_ids": ("item7", "item9")}):
        assert new.list(**keys) == old.list(**keys) != []


@pytest.mark.parametrize("ranking", ["blend", "content"])
@pytest.mark.parametrize("source", ["personal", "similar"])
def test_a_carts_list_draws_on_all_its_items(ranking, source):
    # The bags are far more alike than the other two kinds.
    texts = {"bag": "lunch bag red spotty", "cup": "teacup", "lamp": "lamp"}
    items = [
        Item(f"{kind}{n}", text=f"{text} {kind}{n}a {kind}{n}b")
        for kind, text in texts.items()
        for n in range(15)
    ]
    found = Shop(items).ids(None, ranking, source=source, item_ids=("cup0", "lamp0", "bag0"))
    if (ranking, source) == ("content", "personal"):  # a visitor's list is the formula's
        found = Shop(items).ids("ann", ranking, item_ids=("cup0", "lamp0", "bag0"))
    counts = Counter(item_id.rstrip("0123456789") for item_id in found)
    assert min(counts[kind] for kind in texts) >= 3


def gardener_and_tea_drinkers():
    tools = [Item(f"tool{n}", text=f"garden tool t{n}a t{n}b") for n in range(60)]
    shop = Shop([*tools, Item("cup", text="cup"), Item("saucer", text="saucer")])
    for user in range(40):
        shop.play(order(user, *(tool.item_id for tool in random.Random(user).sample(tools, 15))))
    for user in range(3):
        shop.play(order(f"tea{user}", "cup", "saucer"))
    return shop


def test_a_long_history_does_not_crowd_out_a_cart_of_one_item():
    shop = gardener_and_tea_drinkers()
    found = shop.ids("0", item_ids=("cup",))
    assert "saucer" in found and "saucer" not in shop.ids("0")
    assert sum(item_id.startswith("tool") for item_id in found) == 9


def test_an_explanation_shows_the_specs_boosts():
    shop = Shop([Item("plain", text="cup"), Item("promoted", text="lamp", tags=["sale"])])
    spec, blend = ListSpec(boosts=(Boost("'sale' in tags", 9),)), shop.recommenders["blend"].ranking
    assert blend.explain(shop.profile("ann"), "promoted", NOW, spec)["boost"] > 0.5
    assert "boost" not in blend.explain(shop.profile("ann"), "promoted", NOW)


def test_a_list_of_repeats_gives_that_reason():
    places = gardener_and_tea_drinkers().list(
        "0", repeats="only", pinned_weights={"trend": 0.1, "proximity": 0.1, "content": 0.1}
    )
    assert {place.because.kind for place in places} == {"repeat"}


def test_familiar_words_are_no_reason_to_call_an_item_new():
    shop = plain_shop(*map(str, range(20)))
    shop.add(Item("read", text="red teapot"), Item("alike", text="red teapot lid"))
    shop.play(order("ann", "read"))
    first = shop.list("ann", pinned_weights={"novelty": -9, "content": 0.01})[0]
    assert (first.item_id, first.because.kind) == ("alike", "content")


@pytest.mark.parametrize("ranking", ["blend", "content"])
def test_buying_a_shirt_brings_up_other_products_and_repeats_only_that_size(ranking):
    shirts = [Item(f"shirt-{size}", text="blue shirt", group_id="shirt") for size in "SML"]
    socks = [Item(f"socks-{size}", text="blue socks", group_id="socks") for size in "SM"]
    shop = Shop([*shirts, *socks, Item("other", text="unrelated")])
    shop.play(order("ann", "shirt-S"))
    assert [i[:5] for i in shop.ids("ann", ranking) if i != "other"] == ["socks"]
    assert shop.ids("ann", ranking, repeats="only") == ["shirt-S"]
    assert shop.ids("ann", ranking, repeats="only", exclude_after=("purchase",)) == []


@pytest.mark.parametrize("source", ["personal", "similar", "popular", "new"])
def test_an_item_is_hidden_until_it_is_published_and_then_needs_no_record(source):
    shop = Shop([Item("old", text="news"), Item("soon", text="news", published_at=NOW + 3 * DAY)])
    keys = {"source": source, "item_ids": ("old",)}
    assert shop.ids(**keys) == shop.ids(**keys, pins=(Pin("soon", 1),)) == []
    assert shop.ids(**keys, candidates=("soon",)) == []
    assert shop.ids(**keys, now=NOW + 3 * DAY) == ["soon"]


def test_a_context_counts_where_reads_have_no_weight():
    shop = Shop([Item(n, text=text) for n, text in enumerate(["red cup", "blue cup", "lamp"])])
    recommender = Recommender(shop.catalog, shop.blend, Betas(beta_read=0))
    places = recommender.visitor_list(ListSpec(source="similar", item_ids=("0",)), NOW)
    assert [place.item_id for place in places] == ["1"]


@pytest.mark.parametrize(
    "keys", [{}, {"source": "related"}, {"where": "brand != item.brand"}, {"repeats": "allow"}]
)
def test_lists_for_many_items_are_those_of_each_as_a_context(keys):
    shop, keys = Shop.random(3), {"source": "similar"} | keys
    ids = list(shop.items)[:20]
    together = shop.recommenders["blend"].item_lists(ids, ListSpec(**keys, item_ids=("a",)), NOW)
    assert together == [shop.list(**keys, item_ids=(item_id,)) for item_id in ids]
    assert any(together)


def test_include_adds_fields_and_attributes_to_each_place():
    shop = Shop([Item("a", "A title", attributes={"price": 3, "cost": 1})])
    (place,) = shop.list(source="new", include=("title", "price", "colour"))
    assert place.fields == {"title": "A title", "price": 3}


def test_a_variant_can_rank_by_content_but_a_blend_must_be_running():
    shop = Shop.random(4)
    by_content = shop.recommenders["blend"].lists(
        [shop.profile("1")], ListSpec(ranking="content"), NOW
    )
    assert by_content.items == [shop.list("1", "content")] != [shop.list("1")]
    for keys in ({"source": "popular"}, {"source": "related"}, {"ranking": "blend"}):
        with pytest.raises(InvalidRecord, match="set `ranking` to `blend`"):
            shop.recommenders["content"].visitor_list(ListSpec(**keys), NOW)


@pytest.mark.parametrize(
    "keys", [{"where": "prize < 3"}, {"max_per": {"prize": 1}}, {"exclude_after": ("prize",)}]
)
def test_a_misspelt_name_is_refused(keys):
    shop = Shop([Item("a", attributes={"price": 3})])
    shop.recommenders["blend"].check_names(ListKeys(where="price < 3", event_type="purchase"))
    with pytest.raises(InvalidRecord, match="prize"):
        shop.recommenders["blend"].check_names(ListKeys(**keys))


def test_an_item_is_in_a_basket_once_however_it_got_there():
    shop = plain_shop("a", "b")
    shop.play(Event("ann", kind, i) for i in "ab" for kind in ("view", "add_to_cart", "purchase"))
    assert [place.score for place in shop.list(source="related", item_ids=("a",))] == [1]


def test_a_boost_raises_an_item_that_is_like_a_disliked_one():
    texts = "red cup", "red cup lid", "red lamp"
    shop = Shop([Item(n, text=t) for n, t in zip("abc", texts, strict=True)])
    shop.play([Event("ann", "delete", "a")])
    keys = {"candidates": ("b", "c")}
    assert shop.ids("ann", "content", **keys) == ["c", "b"]
    assert shop.ids("ann", "content", **keys, boosts=(Boost("item_id == 'b'", 10),)) == ["b", "c"]


@pytest.mark.parametrize("user", [None, "ann"])
def test_the_page_itself_is_never_pinned(user):
    assert plain_shop("a", "b").ids(user, item_ids=("a",), pins=(Pin("a", 1),)) == ["b"]


def test_work_that_goes_value_by_value_can_be_limited():
    shop, keys = Shop.random(5), {"source": "new", "max_work": 1000}
    assert shop.ids(**keys, where="brand < 'e' and number + 1 in params.p", params={"p": [1] * 500})
    for where in (" or ".join(["item_id < 'e'"] * 6), f"item_id in '{'a' * 100}'"):
        with pytest.raises(InvalidRecord, match="too long"):
            shop.ids(**keys, where=where)


def test_a_repeat_purchase_counts_the_same_after_a_view():
    shop = plain_shop("viewed", "direct")
    for days_ago in (6, 3, 0):
        shop.play(order("ann", "viewed", kind="view", days_ago=days_ago + 0.001))
        shop.play(order("ann", "viewed", "direct", "viewed", days_ago=days_ago))
    places = shop.list(source="popular", event_type="purchase")
    assert [place.score for place in places] == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize("days", [range(400), range(399, -1, -1)])
def test_daily_counts_keep_a_year_and_few_items_of_past_days(monkeypatch, days):
    monkeypatch.setattr(daily, "PAST_DAY_ITEMS", 3)
    counts = daily.DailyCounts(plain_shop().catalog, 100)
    for day in days:
        counts.count(np.array([(key, 0, 1, day, 1 + key) for key in range(20)], LINE))
    kept = {day: kinds[1] for day, kinds in msgspec.msgpack.decode(counts.dump()).items()}
    assert sorted(kept) == list(range(34, 400))
    assert (len(kept.pop(399)), len(kept.pop(398))) == (20, 20)
    assert all({17, 18, 19} <= {*items} and len(items) <= 6 for items in kept.values())
