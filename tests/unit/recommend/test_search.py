import numpy as np
import pytest

from palate.kernels.simd import aligned
from palate.recommend.lists.met import find_met
from palate.recommend.profile import Profiles
from palate.recommend.retrieval.exact import by_term
from palate.recommend.retrieval.exact.bounds import MARGIN, QuantisedProfiles, bound_rows, quantise
from palate.recommend.retrieval.exact.profile_vectors import LANES, profile_vectors
from palate.recommend.retrieval.exact.tournament import build_tree, pop, tree_shape
from palate.records import Filters, Item
from tests.unit.recommend.oracle import Oracle, profile_of, put, recommender_of


@pytest.fixture
def items():
    random = np.random.default_rng(2)
    lengths = [*range(1, 300), 513, 5000]
    texts = [" ".join(f"w{word}" for word in random.zipf(1.2, length) % 900) for length in lengths]
    return [Item(str(number), text=text) for number, text in enumerate(texts)]


@pytest.fixture
def histories(items):
    random = np.random.default_rng(3)
    return [
        [(str(random.integers(len(items))), beta) for beta in random.choice([1, 1, 1, -3], 9)]
        for _ in range(LANES)
    ]


def vectors_of(catalog, profiles):
    met = find_met(Profiles.of(profiles), catalog.table)
    return profile_vectors(catalog.vectors, met)


def test_bounds_are_never_below_the_cosines_and_mostly_close(items, histories):
    catalog, oracle = recommender_of(items).catalog, Oracle(items)
    vectors = vectors_of(catalog, [profile_of(*events, alpha=0.8) for events in histories])
    quantised, bounds = (
        QuantisedProfiles.empty(len(catalog.vectors.idf)),
        aligned(len(items), LANES, np.uint8),
    )
    used = quantise(quantised, vectors, catalog.vectors.idf)
    bound_rows(quantised, catalog.vectors, np.ones(len(items), bool), bounds)

    profiles = oracle.vectors.T @ np.array([oracle.weights(h, 0.8) for h in histories]).T
    cosines = (oracle.vectors @ profiles / np.linalg.norm(profiles, axis=0)).clip(0)
    slack = (bounds + MARGIN) * quantised.units - cosines
    assert slack.min() >= 0
    assert np.median(slack) < 0.02
    quantised.clear(used)
    assert not (quantised.lines.any() or quantised.weights.any())


@pytest.mark.parametrize("rows", [1, 14, 15, 16, 17, 240, 256, 257, 5000])
def test_a_tournament_gives_each_row_once_highest_first(rows):
    first_leaf, nodes = tree_shape(rows)
    tree = aligned(nodes, LANES, np.uint8)
    bounds = np.random.default_rng(rows).integers(0, 256, (rows, LANES))
    tree[first_leaf : first_leaf + rows] = bounds
    build_tree(tree)
    for lane in (0, LANES - 1):
        popped = [pop(tree, lane) for _ in np.flatnonzero(bounds[:, lane])]
        assert sorted(popped) == np.flatnonzero(bounds[:, lane]).tolist()
        assert (np.diff(bounds[popped, lane]) <= 0).all()
        assert tree[0, lane] == 0


def test_a_list_is_the_same_alone_and_in_a_batch_while_the_idf_is_out_of_date(items, histories):
    recommender = recommender_of(items)
    catalog = recommender.catalog
    catalog.apply([(item.item_id, None) for item in items[200:205]])
    put(catalog, *[Item(str(n), text=f"{items[n + 9].text} new{n % 3}") for n in range(50, 70)])
    profiles = [profile_of(*events, alpha=0.8) for events in histories]

    assert by_term.is_cheaper(catalog, vectors_of(catalog, profiles[:1]))
    assert not by_term.is_cheaper(catalog, vectors_of(catalog, profiles))
    alone = [recommender.recommend([profile], 10, Filters(), 0).items[0] for profile in profiles]
    assert any(alone)
    assert recommender.recommend(profiles, 10, Filters(), 0).items == alone
