import numpy as np
import pytest

from palate.recommend.items import embeddings
from palate.recommend.lists.spec import ListSpec
from palate.records import Event, Filters, InvalidRecord, Item
from tests.unit.lists.shop import NOW, Shop


def clustered(count, size=24, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(20, size))
    return centres[np.arange(count) % 20] + 0.5 * rng.normal(size=(count, size))


def items_of(vectors, **fields):
    return [Item(n, f"word{n}", embedding=v.tolist(), **fields) for n, v in enumerate(vectors)]


def cosines_with(vectors, number):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = unit @ unit[number]
    cosines[number] = -1
    return cosines


def similar(shop, item_id, **keys):
    return shop.list(source="similar", item_ids=(str(item_id),), **keys)


def test_similar_goes_by_the_mean_of_the_two_cosines_and_pages_agree():
    vectors = clustered(300)
    shop = Shop([*items_of(vectors), Item("twin", "word7")])
    places, cosines = similar(shop, 7, k=100), cosines_with(vectors, 7)
    assert (places[0].item_id, places[0].score) == ("twin", pytest.approx(1))
    assert [p.score for p in places[1:]] == pytest.approx(np.sort(cosines)[:-100:-1] / 2, abs=1e-4)
    assert all(p.score == pytest.approx(cosines[int(p.item_id)] / 2, abs=1e-4) for p in places[1:])
    assert {place.because.item_id for place in places} == {"7"}
    assert similar(shop, 7, k=10, offset=15) == places[15:25]
    together = shop.recommenders["content"].item_lists(["7", "8"], ListSpec(source="similar"), NOW)
    assert together == [places[:10], similar(shop, 8)]


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_only_the_direction_matters_and_zeros_have_none(scale):
    shop = Shop(items_of(scale * np.array([[3.0, 4], [4, 3], [0, 0]])))
    assert [(p.item_id, p.score) for p in similar(shop, 0)] == [
        ("1", pytest.approx(0.48, abs=1e-4))
    ]
    assert similar(shop, 2) == []


def test_the_most_common_size_counts_whatever_the_order_of_changes():
    old, new = items_of(clustered(30, 8)), items_of(clustered(30, 12, seed=1))
    shop = Shop(old)
    shop.add(*new[:10])
    assert (shop.catalog.embeddings.size, shop.catalog.embeddings.mismatched) == (8, 10)
    assert similar(shop, 0) == []
    with pytest.raises(InvalidRecord, match="has 12 numbers, and the others have 8"):
        shop.catalog.embeddings.check_sizes([None, old[0].embedding, new[0].embedding])
    shop.add(*new[10:20])
    assert similar(shop, 0) == similar(Shop([*old[20:], *new[:20]]), 0) != []
    shop.catalog.apply([(item.item_id, None) for item in old])
    assert (shop.catalog.embeddings.size, shop.catalog.embeddings.mismatched) == (0, 0)


def test_the_index_finds_nearly_all_the_nearest_and_follows_changes_and_filters(monkeypatch):
    monkeypatch.setattr(embeddings, "MAX_EXACT", 500)
    vectors = clustered(6000)
    items = items_of(vectors)
    for item in items[::3]:
        item.tags = ["kept"]
    shop = Shop(items)
    searches, search = [], embeddings.EmbeddingIndex.search
    monkeypatch.setattr(
        embeddings.EmbeddingIndex, "search", lambda *args: searches.append(1) or search(*args)
    )
    for filters, step in ((Filters(), 1), (Filters(require_tags=("kept",)), 3)):
        found = 0
        for number in range(1, 60, 3):
            best = step * np.argsort(-cosines_with(vectors, number)[::step])[:10]
            listed = {int(place.item_id) for place in similar(shop, number, filters=filters)}
            found += len(listed & {*best})
        assert found >= 0.95 * 200
    assert len(searches) == 40

    nearest = similar(shop, 1)[0].item_id
    copy = Item("copy", embedding=vectors[1].tolist())
    shop.catalog.apply([("copy", copy), (nearest, Item(nearest, embedding=[*-vectors[1]]))])
    after = [place.item_id for place in similar(shop, 1)]
    assert after[0] == "copy"
    assert nearest not in after


def test_the_blend_lists_items_that_only_an_embedding_connects():
    items = items_of(clustered(2000))
    own_cluster = {}
    for pinned in ({}, {"embedding": 0}):
        shop = Shop(items, pinned_weights=pinned)
        shop.play([Event("ann", "read", "3"), Event("ann", "read", "23")])
        own_cluster[bool(pinned)] = sum(int(item_id) % 20 == 3 for item_id in shop.ids("ann"))
    assert own_cluster[False] >= 9
    assert own_cluster[True] <= 3


def test_a_change_of_embedding_reaches_personal_lists_at_the_next_fit():
    vectors = clustered(2000)
    shop = Shop(items_of(vectors))
    shop.play([Event("ann", "read", "3")])
    assert "1500" not in shop.ids("ann")
    shop.catalog.apply([("1500", Item("1500", "word1500", embedding=vectors[3].tolist()))])
    assert shop.catalog.unfitted_share > 0
    shop.catalog.refit()
    assert shop.ids("ann")[0] == "1500"


@pytest.mark.parametrize("size", [10, 300])
def test_kept_neighbours_follow_changes_with_few_searches(monkeypatch, size):
    rng, vectors = np.random.default_rng(0), clustered(size + 5)
    store, searches, nearest = embeddings.Embeddings(), [], embeddings.Embeddings.nearest
    monkeypatch.setattr(
        embeddings.Embeddings, "nearest", lambda *args: searches.append(1) or nearest(*args)
    )
    rows = np.arange(len(vectors), dtype=np.int32)
    store.put(rows, [*items_of(vectors[:size]), *[None] * 5])
    for changed in rng.choice(rows, (8, 1)):
        store.put(changed, [rng.choice([None, *items_of(vectors[:3] + rng.normal(size=24))])])
        store.finish_fit(store.begin_fit(rows))
        for row, found in enumerate(store.neighbours(rows, len(rows))):
            own, others = store._vectors[row], rows != row
            assert {*found} - {-1} == {*nearest(store, own, others, embeddings.NEIGHBOURS)}
    assert size == 10 or len(searches) < 2 * size


@pytest.mark.parametrize("kept", [0, 10])
def test_a_large_catalog_can_lose_its_embeddings(monkeypatch, kept):
    monkeypatch.setattr(embeddings, "MAX_EXACT", 500)
    items = items_of(clustered(600))
    shop = Shop(items)
    shop.add(*(Item(item.item_id, item.title) for item in items[kept:]))
    assert {int(place.item_id) for place in similar(shop, 0)} <= {*range(1, kept)}
    assert bool(similar(shop, 0)) == bool(kept)
