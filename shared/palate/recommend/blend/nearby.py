"""Rough, bounded searches around a user's recent items: by their terms, and by their edges.

Each `by_*` fills a queue and gives its count. `pull` is all zeros, and is left so.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import step
from palate.kernels.simd import LINE, LINE_BYTES, Singles, lane, prefetch
from palate.recommend.blend.history import LONG_DECAY, SHORT_DECAY
from palate.recommend.blend.memory import EDGE, EDGES, NOBODY, Memory
from palate.recommend.blend.ordering import Queue, link
from palate.recommend.blend.taste import SOUGHT, Taste, fetch, match
from palate.recommend.postings import Postings
from palate.recommend.vectors import Vectors, positions

# No term may take more than one part in this many of the postings that a search can afford.
TERM_SHARES = 8
POSTINGS_PER_ROW = 16
EDGES_PER_LINE = LINE_BYTES // EDGE.itemsize

RUN = np.dtype([("start", "u8"), ("end", "u8"), ("value", "f4")], align=True)


class Texts(NamedTuple):
    vectors: Vectors
    postings: Postings
    unposted: Rows


@step
def plan_search(
    postings: Postings,
    taste: Taste,
    end: int,
    budget: int,
    turn: float,
    queue: Queue,
    room: NDArray[np.void],
) -> int:
    """Write RUNs of about `budget` postings, of the heaviest terms up to `end`, and count them.

    Of a run that is too long to read, `turn` (0 to 1) says which part is read.
    """
    starts, scale = postings.starts, 1 / taste.lengths[SOUGHT]
    for place in range(end):
        posted = taste.terms[place] + 1 < len(starts)
        queue.strengths[place] = taste.values[place, SOUGHT] * scale * posted
    place, count, left = link(queue, end), 0, budget
    while place < end and left > 0:
        term, run = taste.terms[place], room[count]
        start, stop = _part(starts[term], starts[term + 1], budget // TERM_SHARES, turn)
        run["start"], run["end"], run["value"] = start, stop, taste.values[place, SOUGHT]
        for line in range(2):
            prefetch(postings.rows, (start + line * LINE,))
            prefetch(postings.counts, (start + line * LINE,))
        place, count, left = queue.following[place], count + (stop > start), left - (stop - start)
    return count


@step
def by_terms(
    texts: Texts,
    taste: Taste,
    runs: NDArray[np.void],
    budget: int,
    turn: float,
    pull: Singles,
    queue: Queue,
) -> int:
    """The rows in these runs of postings, and some of those that the postings miss."""
    vectors, postings, unposted = texts
    found, count = queue.entries, 0
    start, stop = _part(0, len(unposted), budget // POSTINGS_PER_ROW, turn)
    fetch(vectors, unposted[start:stop])
    for row in unposted[start:stop]:
        sums = match(vectors.terms, positions(vectors.spans, row), taste.places, taste.values)
        found[count], pull[row] = row, max(0.0, lane(sums, SOUGHT))
        count += 1
    for run in runs:
        value = run["value"]
        for position in range(run["start"], run["end"]):
            found[np.uint64(count)] = row = postings.rows[position]
            pull[row] += value * postings.counts[position]
            count += 1
    scale = 1 / taste.lengths[SOUGHT]
    for place in range(count):  # A row that was found twice has no strength the second time.
        row = found[place]
        queue.strengths[place], pull[row] = pull[row] * np.float32(vectors.scales[row]) * scale, 0
    return count


@step
def fetch_edges(memory: Memory, recent: NDArray[np.void]) -> None:
    """Ask for them ahead, so that they arrive while other work is done."""
    for past in recent:
        prefetch(memory.facts, (past["slot"],))
        for position in range(0, EDGES, EDGES_PER_LINE):
            prefetch(memory.edges, (past["slot"], position))


@step
def by_edges(recent: NDArray[np.void], memory: Memory, pull: Singles, queue: Queue) -> int:
    """The slots of the recent items' neighbours."""
    found, count = queue.entries, 0
    for distance in range(len(recent)):
        slot = recent[distance]["slot"]
        decay = SHORT_DECAY[distance] + 0.3 * LONG_DECAY[distance]
        factor = np.float32(decay / np.sqrt(memory.facts[slot]["degree"] + 1))
        for position in range(EDGES):
            edge = memory.edges[slot, position]
            other = edge["slot"]
            if other == NOBODY:
                break
            before = pull[other]
            pull[other] = before + factor * np.float32(edge["after"] + edge["before"] + 1)
            found[np.uint64(count)] = other
            count += before == 0
    for place in range(count):
        slot = found[place]
        queue.strengths[place], pull[slot] = pull[slot], 0
    return count


@step
def _part(start: int, end: int, most: int, turn: float) -> tuple[int, int]:
    start += int(turn * max(0, end - start - most + 1))
    return start, min(end, start + most)
