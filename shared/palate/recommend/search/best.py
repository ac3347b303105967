"""Each profile's best rows by exact cosine."""

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.catalog import Catalog
from palate.recommend.ranking import NO_ROW
from palate.recommend.search.bounds import MARGIN, bound_rows, clear_lane, fill_lane
from palate.recommend.search.lanes import LANES, lane_bytes
from palate.recommend.search.met import Met, weighted
from palate.recommend.search.tournament import Tree, play, pop, tree_shape
from palate.recommend.vectors import Floats, Vectors, clear, dot, spread

# Scores are compared as they are published, so that those that look equal order by item id.
MILLIONTHS = 1e6
LOWEST_SCORE = 2 / MILLIONTHS

Ids = tuple[NDArray[np.int64], NDArray[np.uint8]]  # spans and UTF-8


class Search:
    """Holds only working memory, so no change to the catalog can leave it stale."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._weights, self._tree = lane_bytes(0), lane_bytes(0)

    def best(self, met: Met, k: int, allowed: NDArray[np.bool_]) -> tuple[Rows, Floats]:
        """Unmet rows, best first and padded with NO_ROW, and their scores: (profiles, k) each."""
        catalog, count = self._catalog, len(met.spans)
        rows, scores = np.full((count, k), NO_ROW, np.int32), np.zeros((count, k))
        if not k:
            return rows, scores
        vectors, dense = catalog.vectors, catalog.scratch()
        ids = catalog.encoded_ids.spans, catalog.encoded_ids.values
        first_leaf, nodes = tree_shape(len(catalog.ids))
        if len(self._weights) < len(dense):
            self._weights = lane_bytes(len(dense))
        if len(self._tree) < nodes:
            self._tree = lane_bytes(nodes + nodes // 8)
        weights, tree, leaves = (
            self._weights.view(np.int8),
            self._tree,
            self._tree[first_leaf:nodes],
        )
        allowed = allowed[: len(catalog.ids)]
        leaves[len(allowed) :] = 0

        for start in range(0, count, LANES):
            group = slice(start, start + LANES)
            lanes = met._replace(spans=met.spans[group])
            gains, units = np.zeros((1, LANES), np.float32), np.zeros(LANES)
            _fill_lanes(vectors, lanes, dense, weights, gains, units)
            if not units.any():
                continue
            bound_rows(vectors, allowed, weights, gains, leaves)
            _rule_out_met(vectors, lanes, weights, leaves)
            play(tree, first_leaf)
            _score(vectors, lanes, dense, ids, tree, first_leaf, units, rows[group], scores[group])
        return rows, scores


@kernel
def _fill_lanes(
    vectors: Vectors,
    met: Met,
    dense: Floats,
    lane_weights: NDArray[np.int8],
    gains: NDArray[np.float32],
    units: Floats,
) -> None:
    for lane in range(len(met.spans)):
        rows, weights = weighted(met, lane)
        gains[0, lane], units[lane] = fill_lane(
            vectors, rows, weights, dense, lane_weights[:, lane]
        )
        clear(vectors, rows, dense)


@kernel
def _rule_out_met(vectors: Vectors, met: Met, lane_weights: NDArray[np.int8], leaves: Tree) -> None:
    for lane in range(len(met.spans)):
        clear_lane(vectors, weighted(met, lane)[0], lane_weights[:, lane])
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
        while tree[0, lane]:
            needed = max(best_scores[-1], LOWEST_SCORE)
            if _rounded((tree[0, lane] + MARGIN) * units[lane]) < needed:
                break
            row = pop(tree, first_leaf, lane)
            score = _rounded(dot(vectors, row, dense) / length)
            if score >= needed:
                _insert(best_rows, best_scores, ids, row, score)
        clear(vectors, met_rows, dense)


@kernel
def _rounded(cosine: float) -> float:
    return float(np.rint(cosine * MILLIONTHS) / MILLIONTHS)


@kernel
def _insert(rows: Rows, scores: Floats, ids: Ids, row: int, score: float) -> None:
    for place in range(len(rows) - 1, -1, -1):
        if score < scores[place] or (score == scores[place] and _precedes(ids, rows[place], row)):
            break
        if place + 1 < len(rows):
            rows[place + 1], scores[place + 1] = rows[place], scores[place]
        rows[place], scores[place] = row, score


@kernel
def _precedes(ids: Ids, row: int, other: int) -> bool:
    spans, text = ids
    length, other_length = spans[row, 1] - spans[row, 0], spans[other, 1] - spans[other, 0]
    for offset in range(min(length, other_length)):
        byte, other_byte = text[spans[row, 0] + offset], text[spans[other, 0] + offset]
        if byte != other_byte:
            return bool(byte < other_byte)
    return bool(length < other_length)
