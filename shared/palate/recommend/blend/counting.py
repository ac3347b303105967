"""How a like changes the memory."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels import table
from palate.kernels.compiling import lean_kernel, step
from palate.recommend.blend.lessons import PRECEDING
from palate.recommend.blend.memory import (
    EDGES,
    HALF_LIVES,
    LEADERS,
    NOBODY,
    SCALES,
    Memory,
    audience_of,
)

# The weight of an edge between consecutive items. At distance d it is this over d.
UNIT = 32
# An item's edges are halved here, so that old habits fade and a weight fits in 16 bits.
MAX_DEGREE = 64_000
# One meeting gives an item about 6 units of edges. More comes only from a user who keeps going
# back to it, and would tie it to everything that they read.
DEGREE_PER_USER = 8 * UNIT
KEPT_WHEN_FULL = 0.75


def remember(memory: Memory, likes: NDArray[np.void]) -> None:
    """Count these likes in order, forgetting the least liked items whenever memory is full."""
    while (counted := _count(memory, likes)) < len(likes):
        likes, used = likes[counted:], memory.used
        memory.refill(memory.facts[:used], memory.edges, int(KEPT_WHEN_FULL * used))


@lean_kernel
def _count(memory: Memory, likes: NDArray[np.void]) -> int:
    counters, slots, facts, edges, leaders = memory
    state = counters[0]
    for position in range(len(likes)):
        if state["used"] + 1 + PRECEDING > len(facts):
            return position
        like = likes[position]
        state["clock"] += 1
        liked = _admit(state, slots, facts, edges, like["key"])
        facts[liked]["likes"] += 1
        facts[liked]["last_liked"] = state["clock"]
        _heat_up(facts, leaders, liked, state["clock"])
        for distance in range(min(like["count"], PRECEDING)):
            earlier = _admit(state, slots, facts, edges, like["preceding"][distance])
            if distance < like["passed"]:
                facts[earlier]["passes"] += 1
            if facts[earlier]["degree"] > DEGREE_PER_USER * max(1, audience_of(facts[earlier])):
                continue
            weight = round(UNIT / (distance + 1))
            _connect(facts[earlier], edges[earlier], liked, weight, 0)
            _connect(facts[liked], edges[liked], earlier, 0, weight)
    return len(likes)


@step
def _admit(
    state: np.void, slots: table.Table, facts: NDArray[np.void], edges: NDArray[np.void], key: int
) -> int:
    place = table.slot_of(slots, key)
    if slots[place, 1] == table.ABSENT:
        slot = state["used"]
        state["used"] += 1
        slots[place, 0], slots[place, 1] = key, slot
        facts[slot] = facts[NOBODY]
        facts[slot]["key"] = key
        facts[slot]["first_seen"] = facts[slot]["last_liked"] = state["clock"]
        for position in range(EDGES):
            edges[slot, position] = edges[NOBODY, 0]
    return slots[place, 1]  # type: ignore[no-any-return]


@step
def _heat_up(facts: NDArray[np.void], leaders: NDArray[np.uint32], slot: int, clock: int) -> None:
    """Decay never reorders items, so moving up the liked one keeps the leaders exact."""
    heat = facts[slot]["heat"]
    for scale in range(SCALES):
        elapsed = clock / HALF_LIVES[scale]
        heat[scale] = elapsed + np.log2(1 + 2.0 ** max(heat[scale] - elapsed, -60.0))
        board = leaders[scale]
        if facts[board[-1]]["heat"][scale] > heat[scale]:
            continue
        low, high = 0, LEADERS - 1
        while low < high:
            middle = (low + high) // 2
            if facts[board[middle]]["heat"][scale] > heat[scale]:
                low = middle + 1
            else:
                high = middle
        moving = slot
        for place in range(low, LEADERS):
            moving, board[place] = board[place], moving
            if moving == slot or moving == NOBODY:  # noqa: SIM109
                break


@step
def _connect(item: np.void, edges: NDArray[np.void], other: int, after: int, before: int) -> None:
    """Strengthen an edge. When all are taken, a new one must wear down the weakest first."""
    weight = after + before
    if item["degree"] + weight > MAX_DEGREE:
        item["degree"] /= 2
        for edge in edges:
            edge["after"] //= 2
            edge["before"] //= 2
    item["degree"] += weight

    for position in range(EDGES):
        edge = edges[position]
        if edge["slot"] == other or edge["slot"] == NOBODY:
            edge["slot"] = other
            edge["after"] += after
            edge["before"] += before
            return
    weakest = MAX_DEGREE * EDGES
    for position in range(EDGES):
        held = np.int64(edges[position]["after"]) + edges[position]["before"]
        weakest = min(weakest, held * EDGES + position)
    edge, held = edges[weakest % EDGES], weakest // EDGES
    if held <= weight:
        edge["slot"], edge["after"], edge["before"] = other, after, before
    else:
        edge["after"] = edge["after"] * (held - weight) // held
        edge["before"] = held - weight - edge["after"]
