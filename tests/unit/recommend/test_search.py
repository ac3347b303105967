import numpy as np
import pytest

from palate.kernels.simd import aligned
from palate.recommend.profile import Profiles
from palate.recommend.search.bounds import MARGIN, Board, bound_rows, fill_lanes
from palate.recommend.search.by_term import TermSearch
from palate.recommend.search.met import Met
from palate.recommend.search.queries import LANES, Queries
from palate.recommend.search.tournament import play, pop, tree_shape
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


def queries_of(catalog, profiles):
    met = Met.of(Profiles.of(profiles), catalog.table)
    return Queries.of(met, catalog.vectors, catalog.scratch())


def test_bounds_are_never_below_the_cosines_and_mostly_close(items, histories):
    catalog, oracle = recommender_of(items).catalog, Oracle(items)
    queries = queries_of(catalog, [profile_of(*events, alpha=0.8) for events in histories])
    board, levels = Board.blank(len(catalog.scratch())), aligned(len(items), LANES, np.uint8)
    used = fill_lanes(board, queries, catalog.vectors.idf)
    bound_rows(board, catalog.vectors, np.ones(len(items), bool), levels)

    profiles = oracle.vectors.T @ np.array([oracle.weights(h, 0.8) for h in histories]).T
    cosines = (oracle.vectors @ profiles / np.linalg.norm(profiles, axis=0)).clip(0)
    slack = (levels + MARGIN) * board.units - cosines
    assert slack.min() >= 0
    assert np.median(slack) < 0.02
    board.wipe(used)
    assert not (board.lines.any() or board.weights.any() or catalog.scratch().any())


@pytest.mark.parametrize("rows", [1, 14, 15, 16, 17, 240, 256, 257, 5000])
def test_a_tournament_gives_each_row_once_highest_first(rows):
    first_leaf, nodes = tree_shape(rows)
    tree = aligned(nodes, LANES, np.uint8)
    levels = np.random.default_rng(rows).integers(0, 256, (rows, LANES))
    tree[first_leaf : first_leaf + rows] = levels
    play(tree, first_leaf)
    for lane in (0, LANES - 1):
        popped = [pop(tree, first_leaf, lane) for _ in np.flatnonzero(levels[:, lane])]
        assert sorted(popped) == np.flatnonzero(levels[:, lane]).tolist()
        assert (np.diff(levels[popped, lane]) <= 0).all()
        assert tree[0, lane] == 0


def test_a_list_is_the_same_alone_and_in_a_batch_while_the_idf_is_out_of_date(items, histories):
    recommender = recommender_of(items)
    catalog = recommender.catalog
    catalog.apply([(item.item_id, None) for item in items[200:205]])
    put(catalog, *[Item(str(n), text=f"{items[n + 9].text} new{n % 3}") for n in range(50, 70)])
    profiles = [profile_of(*events, alpha=0.8) for events in histories]

    by_term = TermSearch(catalog)
    assert by_term.is_cheaper(queries_of(catalog, profiles[:1]))
    assert not by_term.is_cheaper(queries_of(catalog, profiles))
    alone = [recommender.recommend([profile], 10, Filters(), 0).items[0] for profile in profiles]
    assert any(alone)
    assert recommender.recommend(profiles, 10, Filters(), 0).items == alone
