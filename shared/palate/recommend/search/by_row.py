"""The search for many profiles: bound every row, then score the few whose bounds are highest."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import kernel
from palate.kernels.simd import aligned
from palate.recommend.catalog import Catalog
from palate.recommend.search.bounds import MARGIN, Board, bound_rows, fill_lanes
from palate.recommend.search.met import Met
from palate.recommend.search.queries import LANES, Queries, lay_out
from palate.recommend.search.top import Ids, entry_cosine, offer
from palate.recommend.search.tournament import Tree, play, pop, tree_shape
from palate.recommend.vectors import Floats, Vectors, dot


class RowSearch:
    """Holds only working memory, so no change to the catalog can leave it stale."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._board, self._tree = Board.blank(0), aligned(0, LANES, np.uint8)

    def fill(
        self, met: Met, queries: Queries, allowed: NDArray[np.bool_], rows: Rows, scores: Floats
    ) -> None:
        """Fill in the lists of up to LANES profiles."""
        catalog = self._catalog
        vectors, dense, ids = catalog.vectors, catalog.scratch(), catalog.encoded_ids.runs
        first_leaf, nodes = tree_shape(len(allowed))
        if len(self._board.lines) < len(dense):
            self._board = Board.blank(len(dense))
        if len(self._tree) < nodes:
            self._tree = aligned(nodes + nodes // 8, LANES, np.uint8)
        board, tree, leaves = self._board, self._tree, self._tree[first_leaf:nodes]

        used = fill_lanes(board, queries, vectors.idf)
        bound_rows(board, vectors, allowed, leaves)
        board.wipe(used)
        leaves[len(allowed) :] = 0
        _rule_out(met, leaves)
        play(tree, first_leaf)
        _score(vectors, queries, dense, ids, tree, first_leaf, board.units, rows, scores)


@kernel
def _rule_out(met: Met, leaves: Tree) -> None:
    for lane in range(len(met.spans)):
        for position in range(met.spans[lane, 0], met.spans[lane, 2]):
            leaves[met.rows[position], lane] = 0


@kernel
def _score(
    vectors: Vectors,
    queries: Queries,
    dense: Floats,
    ids: Ids,
    tree: Tree,
    first_leaf: int,
    units: Floats,
    rows: Rows,
    scores: Floats,
) -> None:
    """Score rows in falling order of their bounds, until no bound reaches the last place."""
    for lane in range(len(rows)):
        lay_out(queries, lane, dense, 1.0)
        best_rows, best_scores = rows[lane], scores[lane]
        needed = entry_cosine(best_scores)
        while tree[0, lane] and (tree[0, lane] + MARGIN) * units[lane] >= needed:
            row = pop(tree, first_leaf, lane)
            cosine = dot(vectors, row, dense)
            if cosine >= needed:
                offer(best_rows, best_scores, ids, row, cosine)
                needed = entry_cosine(best_scores)
        lay_out(queries, lane, dense, 0.0)
