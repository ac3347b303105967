"""The search for many profiles: bound every row, then score the few whose bounds are highest."""

import numpy as np

from palate.kernels.arrays import Floats, indices
from palate.kernels.compiling import kernel
from palate.kernels.simd import aligned
from palate.recommend.items.vectors import Vectors, dot
from palate.recommend.lists.met import RowsByList
from palate.recommend.query import Query
from palate.recommend.retrieval.exact.bounds import MARGIN, QuantisedProfiles, bound_rows, quantise
from palate.recommend.retrieval.exact.profile_vectors import LANES, ProfileVectors, scatter
from palate.recommend.retrieval.exact.top import Top, cosine_needed, insert
from palate.recommend.retrieval.exact.tournament import Tree, build_tree, pop, tree_shape


class RowSearch:
    """Keeps its two buffers between calls, as they take 64 bytes for each row and each term."""

    def __init__(self) -> None:
        self._quantised, self._tree = QuantisedProfiles.empty(0), aligned(0, LANES, np.uint8)

    def search(self, query: Query, profiles: ProfileVectors, top: Top) -> None:
        """Fill in the lists of up to LANES profiles."""
        vectors, allowed = query.catalog.vectors, query.allowed
        first_leaf, nodes = tree_shape(len(allowed))
        if len(self._quantised.lines) < len(vectors.idf):
            self._quantised = QuantisedProfiles.empty(len(vectors.idf))
        if len(self._tree) < nodes:
            self._tree = aligned(nodes + nodes // 8, LANES, np.uint8)
        quantised, tree, bounds = self._quantised, self._tree[:nodes], self._tree[first_leaf:nodes]

        used = quantise(quantised, profiles, vectors.idf)
        bound_rows(quantised, vectors, allowed, bounds)
        quantised.clear(used)
        bounds[len(allowed) :] = 0
        _rule_out(query.excluded, bounds)
        build_tree(tree)
        _score_best(vectors, profiles, tree, quantised.units, top)


@kernel
def _rule_out(excluded: RowsByList, bounds: Tree) -> None:
    """Zero each profile's excluded rows in `bounds` (rows, LANES)."""
    for lane in range(len(excluded.spans)):
        for at in indices(excluded.spans, lane):
            bounds[excluded.rows[at], lane] = 0


@kernel
def _score_best(
    vectors: Vectors, profiles: ProfileVectors, tree: Tree, units: Floats, top: Top
) -> None:
    """Score rows in falling order of their bounds, until no bound reaches the last place."""
    dense = np.zeros(len(vectors.idf))
    for lane in range(len(top.rows)):
        scatter(profiles, lane, dense, 1.0)
        needed = cosine_needed(top, lane)
        while tree[0, lane] and (tree[0, lane] + MARGIN) * units[lane] >= needed:
            row = pop(tree, lane)
            cosine = dot(vectors, row, dense)
            if cosine >= needed:
                insert(top, lane, row, cosine)
                needed = cosine_needed(top, lane)
        scatter(profiles, lane, dense, 0.0)
