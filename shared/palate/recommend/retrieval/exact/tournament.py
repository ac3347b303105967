"""Rows in falling order of their bound, in each lane, without sorting them.

The tournament tree is one array (nodes, LANES), root first. A node holds the highest bound
among its 16 children, and the leaves are the catalog's rows.
"""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel
from palate.kernels.simd import load, maximum, store
from palate.recommend.retrieval.exact.profile_vectors import LANES

CHILDREN = 16

Tree = NDArray[np.uint8]


def tree_shape(rows: int) -> tuple[int, int]:
    """The position of the first leaf, and the number of nodes. The last few leaves are spare."""
    first_leaf = rows // (CHILDREN - 1) + 1
    return first_leaf, first_leaf * CHILDREN + 1


@kernel
def build_tree(tree: Tree) -> None:
    """Fill in the nodes above the leaves."""
    for node in range(len(tree) // CHILDREN - 1, -1, -1):
        highest = load(tree, (node * CHILDREN + CHILDREN, 0), LANES)
        for child in range(1, CHILDREN):
            highest = maximum(highest, load(tree, (node * CHILDREN + child, 0), LANES))
        store(tree, (node, 0), highest)


@kernel
def pop(tree: Tree, lane: int) -> int:
    """Remove the row whose bound is `tree[0, lane]`, the highest."""
    node, first_leaf = 0, len(tree) // CHILDREN
    while node < first_leaf:
        node = node * CHILDREN + 1 + _winner(tree, node, lane) % CHILDREN
    row = node - first_leaf
    tree[node, lane] = 0
    while node:
        node = (node - 1) // CHILDREN
        tree[node, lane] = _winner(tree, node, lane) // CHILDREN
    return row


@kernel
def _winner(tree: Tree, node: int, lane: int) -> int:
    """`bound * CHILDREN + index` of the child with the highest bound: a branchless argmax."""
    best = 0
    for place in range(CHILDREN):
        child = np.uint64(node * CHILDREN + 1 + place)
        best = max(best, tree[child, np.uint64(lane)] * CHILDREN + place)
    return best
