"""The catalog's columns, and what it remembers of changes, against the items themselves."""

import random

import pytest

from palate.recommend import catalog
from palate.recommend.catalog import Catalog
from palate.recommend.items import attributes
from palate.recommend.options import ContentOptions
from palate.records import Item
from palate.where import evaluation
from palate.where.evaluation import Scope
from palate.where.syntax import parse
from tests.unit.lists.shop import NOW, random_item

CONDITIONS = [
    "number * 2 > 1 or 'de' in regions",
    "not brand < 'e'",
    "brand in regions",
    "number < params.most",
    "1 < 2",
]


def put(shop, *items):
    shop.apply([(item.item_id, item) for item in items])


def passing(shop, where):
    scope = Scope(len(shop.ids), shop.attributes.column, {}, {})
    return {shop.ids[row] for row in scope.test(parse(where)).nonzero()[0]}


def test_items_may_change_while_columns_are_built(monkeypatch):
    monkeypatch.setattr(attributes, "ROWS_AT_ONCE", 7)
    rng, shop = random.Random(0), Catalog(ContentOptions())
    items = {item.item_id: item for item in (random_item(rng, n) for n in range(100))}
    put(shop, *items.values())
    steps = 0
    for _ in shop.attributes.building(["brand", "regions"]):
        erased, changed = rng.choice(list(items)), random_item(rng, rng.randrange(130))
        del items[erased]
        items[changed.item_id] = changed
        shop.apply([(erased, None), (changed.item_id, changed)])
        steps += 1
    assert steps >= 2 * (100 // 7)
    assert not list(shop.attributes.building(["brand", "regions"]))
    assert passing(shop, "brand < 'e' and 'de' in regions") == {
        item_id
        for item_id, item in items.items()
        if item.attributes.get("brand", "z") < "e" and "de" in item.attributes.get("regions", ())
    }


def test_a_column_whose_values_keep_changing_stays_small():
    shop = Catalog(ContentOptions())
    for start in range(0, 3000, 50):
        put(shop, *(Item(n, attributes={"price": start + n}) for n in range(50)))
        assert passing(shop, f"price == {start + 7}") == {"7"}
        assert len(shop.attributes.column("price").dictionary) < 1500


def test_strings_are_compared_once_for_each_distinct_value(monkeypatch):
    compared, holds = [], evaluation._holds
    monkeypatch.setattr(
        evaluation, "_holds", lambda *args: compared.append(args[1]) or holds(*args)
    )
    shop = Catalog(ContentOptions())
    put(shop, *(Item(n, attributes={"year": f"202{n % 4}"}) for n in range(100)))
    assert len(passing(shop, "year > '2022'")) == 25
    put(shop, Item("new", attributes={"year": "2030"}))
    assert len(passing(shop, "year > '2022'")) == 26
    assert compared == [None, "2020", "2021", "2022", "2023", "2030"]


@pytest.mark.parametrize("remembered", [3, 100])
def test_changes_are_found_however_long_ago(monkeypatch, remembered):
    monkeypatch.setattr(catalog, "REMEMBERED_CHANGES", remembered)
    shop, changed = Catalog(ContentOptions()), [0, 1, 2, 3, 1, 1, 0, 4, 1]
    for number in changed:
        put(shop, Item(number))
    for revision in range(len(changed) + 1):
        assert shop.changed_since(revision).tolist() == sorted({*changed[revision:]})


def test_a_kept_condition_follows_changes():
    rng, shop = random.Random(0), Catalog(ContentOptions())
    for _ in range(300):
        changed = [random_item(rng, rng.randrange(60)) for _ in range(rng.choice([0, 1, 3, 40]))]
        shop.apply([(item.item_id, rng.choice([item, item, None])) for item in changed])
        condition = parse(rng.choice(CONDITIONS))
        scope = Scope(len(shop.ids), shop.attributes.column, {"most": rng.randrange(3)}, {})
        assert shop.matching(condition, scope).tolist() == scope.test(condition).tolist()


def test_a_new_date_alone_makes_an_item_new():
    shop = Catalog(ContentOptions())
    put(shop, Item("a"), Item("b"))
    assert not len(shop.new_items(NOW).rows)
    put(shop, Item("b", published_at=NOW - 5))
    assert shop.new_items(NOW).rows.tolist() == [1]
