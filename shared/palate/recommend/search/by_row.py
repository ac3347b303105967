"""The search for many profiles: bound every row, then score the few whose bounds are highest."""

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.catalog import Catalog
from palate.recommend.search.bounds import MARGIN, Board, bound_rows, fill_lanes
from palate.recommend.search.lanes import lane_bytes
from palate.recommend.search.met import Met, weighted
from palate.recommend.search.top import Ids, entry_cosine, offer
from palate.recommend.search.tournament import Tree, play, pop, tree_shape
from palate.recommend.vectors import Floats, Vectors, clear, dot, spread


class RowSearch:
    """Holds only working memory, so no change to the catalog can leave it stale."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._board, self._tree = Board.blank(0), lane_bytes(0)

    def fill(self, met: Met, allowed: NDArray[np.bool_], rows: Rows, scores: Floats) -> None:
        """Fill in the lists of up to LANES profiles."""
        catalog = self._catalog
        vectors, dense = catalog.vectors, catalog.scratch()
        first_leaf, nodes = tree_shape(len(allowed))
        if len(self._board.lines) < len(dense):
            self._board = Board.blank(len(dense))
        if len(self._tree) < nodes:
            self._tree = lane_bytes(nodes + nodes // 8)
        board, tree, leaves = self._board, self._tree, self._tree[first_leaf:nodes]

        used = fill_lanes(board, vectors, met, dense)
        bound_rows(board, vectors, allowed, leaves)
        board.wipe(used)
        leaves[len(allowed) :] = 0
        _rule_out(met, leaves)
        play(tree, first_leaf)
        _score(
            vectors,
            met,
            dense,
            catalog.encoded_ids.runs,
            tree,
            first_leaf,
            board.units,
            rows,
            scores,
        )


@kernel
def _rule_out(met: Met, leaves: Tree) -> None:
    for lane in range(len(met.spans)):
        for position in range(met.spans[lane, 0], met.spans[lane, 2]):
            leaves[met.rows[position], lane] = 0


@kernel
def _score(
    vectors: Vectors,
    met: Met,
    dense: Floats,
    ids: Ids,
    tree: Tree,
    first_leaf: int,
    units: Floats,
    rows: Rows,
    scores: Floats,
) -> None:
    """Score rows in falling order of their bounds, until no bound reaches the last place."""
    for lane in range(len(met.spans)):
        met_rows, weights = weighted(met, lane)
        length = spread(vectors, met_rows, weights, dense)
        best_rows, best_scores = rows[lane], scores[lane]
        while tree[0, lane] and (tree[0, lane] + MARGIN) * units[lane] >= entry_cosine(best_scores):
            row = pop(tree, first_leaf, lane)
            offer(best_rows, best_scores, ids, row, dot(vectors, row, dense) / length)
        clear(vectors, met_rows, dense)
