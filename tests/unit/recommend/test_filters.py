from hypothesis import given
from hypothesis import strategies as st

from palate.recommend.catalog import Catalog
from palate.recommend.items.availability import keys_of
from palate.recommend.options import ContentOptions
from palate.records import Filters, Item
from tests.unit.recommend.oracle import put

IDS, TIMES = st.sampled_from("abcdef"), st.integers(0, 9)
TAGS = st.lists(st.sampled_from("xyz"), max_size=2)
ITEMS = st.builds(
    Item, IDS, tags=TAGS, available=st.booleans(),
    published_at=st.none() | TIMES, expires_at=st.none() | TIMES,
)  # fmt: skip
FILTERS = st.builds(
    Filters, TAGS.map(tuple), TAGS.map(tuple), st.lists(IDS, max_size=2).map(tuple),
    st.none() | st.integers(1, 5),
)  # fmt: skip


def passes(item, filters, now):
    tags, max_age = set(item.tags), filters.max_age_seconds
    return (
        item.available
        and (item.published_at is None or item.published_at <= now)
        and (item.expires_at is None or now < item.expires_at)
        and tags >= set(filters.require_tags)
        and not tags & set(filters.exclude_tags)
        and item.item_id not in filters.exclude_ids
        and (not max_age or (item.published_at is not None and now - item.published_at <= max_age))
    )


@given(st.lists(st.tuples(ITEMS | IDS, TIMES), min_size=10), st.lists(FILTERS, max_size=3))
def test_cached_masks_follow_changes_and_the_clock(steps, several_filters):
    catalog, live = Catalog(ContentOptions()), {}
    for change, now in steps:
        item_id, item = (change, None) if isinstance(change, str) else (change.item_id, change)
        catalog.apply([(item_id, item)])
        live[item_id] = item
        for filters in [*several_filters, Filters()]:
            expected = {i for i, item in live.items() if item and passes(item, filters, now)}
            assert catalog.allowed(filters, now).tolist() == [i in expected for i in catalog.ids]
        found = catalog.recommendable(keys_of("abcdef"), now)
        assert found.tolist() == [item_id in expected for item_id in "abcdef"]


def test_withdrawals_count_items_that_stop_being_recommendable():
    catalog = Catalog(ContentOptions())
    put(catalog, Item("a"), Item("b"), Item("c", expires_at=10), Item("d", available=False))
    assert catalog.withdrawals(1) == 0
    catalog.apply([("a", Item("a", "Edited")), ("d", None), ("e", Item("e", expires_at=0))])
    assert catalog.withdrawals(2) == 0
    put(catalog, Item("a", available=False))
    assert catalog.withdrawals(3) == 1
    catalog.apply([("b", None)])
    assert (catalog.withdrawals(9), catalog.withdrawals(10), catalog.withdrawals(11)) == (2, 3, 3)
    put(catalog, Item("c", expires_at=20))
    assert (catalog.withdrawals(19), catalog.withdrawals(25)) == (3, 4)
