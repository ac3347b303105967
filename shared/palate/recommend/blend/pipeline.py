"""The whole way from a profile to its list: nominate, describe, score, choose, give reasons."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import lean_kernel, stage
from palate.recommend.blend.candidates import (
    UNKNOWN_SLOT,
    Candidates,
    find_slots,
    open_pool,
    take,
    take_leaders,
    take_neighbours,
    take_rows,
    take_similar,
)
from palate.recommend.blend.choosing import choose, demote, share_odds
from palate.recommend.blend.features import blank
from palate.recommend.blend.history import History, read_history
from palate.recommend.blend.items import Items
from palate.recommend.blend.memory import Memory
from palate.recommend.blend.nearby import by_edges, by_terms, fetch_edges, plan_search
from palate.recommend.blend.network import WHOLE, Network, score
from palate.recommend.blend.newcomers import considered
from palate.recommend.blend.overlaps import clear
from palate.recommend.blend.reasons import name_causes, name_kinds
from palate.recommend.blend.shortlists import Shortlists, make_shortlists
from palate.recommend.blend.signals.links import Linked, follow_links
from palate.recommend.blend.signals.proximity import describe_proximity, find_ties
from palate.recommend.blend.signals.terms import describe_terms
from palate.recommend.blend.signals.titles import describe_titles
from palate.recommend.blend.signals.trend import describe_freshness, describe_trend
from palate.recommend.blend.taste import lay_out, weigh, wipe
from palate.recommend.blend.workspace import Quotas, Workspace
from palate.recommend.profile import Profiles
from palate.recommend.ranking import NO_ROW, Ranked
from palate.recommend.vectors import Vectors

# One list in this many has a place for a new item, and tries an item that only one user liked.
GUEST_EVERY = 4


@lean_kernel
def make_lists(
    profiles: Profiles,
    allowed: NDArray[np.bool_],
    first_row: int,
    items: Items,
    memory: Memory,
    network: Network,
    quotas: Quotas,
    max_cosine: float,
    work: Workspace,
    ranked: Ranked,
) -> int:
    """Fill `ranked`. The last profile's candidates stay in `work`, and their count is given.

    An allowed `first_row`, unless it is met or NO_ROW, is the first candidate.
    """
    starts, vectors, taste = profiles.starts, items.texts.vectors, work.taste
    count = most_met = 0
    for profile in range(len(starts) - 1):
        most_met = max(most_met, starts[profile + 1] - starts[profile])
    shortlists = make_shortlists(
        items, memory, allowed, quotas.leaders + most_met, quotas.least + most_met, work.shortlists
    )

    for profile in range(len(starts) - 1):
        met = profiles.met[starts[profile] : starts[profile + 1]]
        history = read_history(met, items.table, memory.slots, work.past)
        fetch_edges(memory, history.recent)
        linked = follow_links(items.table, items.links, history.recent, work.linked)
        weigh(history, taste)
        laid = lay_out(vectors, len(history.recent) + len(history.disliked), taste)
        candidates = _nominate(
            history, laid, first_row, linked, shortlists, allowed, items, memory, quotas, work
        )
        _describe(history, laid, linked, candidates, items, memory, work)

        count = len(candidates.rows)
        score(network.layers[WHOLE], network.outputs, work.features, count, work.scores)
        demote(work.features, work.scores[:count])
        _list(history, candidates, vectors, network, max_cosine, work, ranked, profile)
    return count


@stage
def _nominate(
    history: History,
    laid: int,
    first_row: int,
    linked: Linked,
    shortlists: Shortlists,
    allowed: NDArray[np.bool_],
    items: Items,
    memory: Memory,
    quotas: Quotas,
    work: Workspace,
) -> Candidates:
    table, texts, (leaders, newcomers, spares) = items.table, items.texts, shortlists
    taste, pull, queue, pool = work.taste, work.pull, work.queue, work.pool
    hosts = history.seed % GUEST_EVERY == 1  # not 0, which is the lot of every new user
    turn = history.seed / 2**32
    # Planning comes early, so that the postings are in the cache by the time they are read.
    runs = plan_search(texts.postings, taste, laid, quotas.postings, turn, queue, work.runs)

    open_pool(pool, history.met, table)
    count, guest = 0, NO_ROW
    if first_row != NO_ROW:
        count = take(pool, count, first_row, UNKNOWN_SLOT)
    if quotas.neighbours:
        count = take_rows(pool, count, linked.rows, len(pool.rows), allowed)
    for which in range(quotas.newcomers if len(newcomers) else 0):
        row = considered(newcomers, history.seed // GUEST_EVERY, which)
        count = take(pool, count, row, UNKNOWN_SLOT)
        guest = row if hosts and which == 0 else guest
    found = by_edges(history.recent, memory, pull, queue)
    count = take_neighbours(
        pool, count, queue, found, quotas.neighbours, memory.facts, table, allowed
    )
    count, on_trial = take_leaders(pool, count, leaders, quotas.leaders, hosts)
    if quotas.similar:
        found = by_terms(texts, taste, work.runs[:runs], quotas.postings, turn, pull, queue)
        until = max(count + quotas.similar, quotas.least)
        count = take_similar(pool, count, queue, found, until, allowed)
    count = take_rows(pool, count, spares, quotas.least, allowed)
    find_slots(pool, count, items.keys, memory.slots)
    return Candidates(pool.rows[:count], pool.slots[:count], on_trial, guest)


@stage
def _describe(
    history: History,
    laid: int,
    linked: Linked,
    candidates: Candidates,
    items: Items,
    memory: Memory,
    work: Workspace,
) -> None:
    """Fill in the features, and wipe the taste."""
    recent, rows, taste, features = history.recent, candidates.rows, work.taste, work.features
    blank(features, len(rows))
    describe_terms(items.texts.vectors, taste, len(recent), rows, items.totals, features)
    wipe(taste, laid)
    describe_titles(items.titles, taste, len(recent), rows, features)
    find_ties(memory, recent, linked, candidates, work.pull.view(np.uint32), work.ties)
    describe_proximity(recent, work.ties, len(rows), features)
    describe_trend(memory, history, candidates, features)
    describe_freshness(memory, items.dates, candidates, features)


@stage
def _list(
    history: History,
    candidates: Candidates,
    vectors: Vectors,
    network: Network,
    max_cosine: float,
    work: Workspace,
    ranked: Ranked,
    profile: int,
) -> None:
    k, count = ranked.rows.shape[1], len(candidates.rows)
    ranked.lengths[profile] = length = min(k, count)
    if length == 0:
        return
    features, scores = work.features, work.scores[:count]
    index, lineup = work.overlaps, work.lineup
    end = choose(vectors, candidates, features, scores, k, max_cosine, index, work.choice)
    listed = work.choice.listed[:length]
    for position in range(length):
        ranked.rows[profile, position] = candidates.rows[listed[position]]
    share_odds(scores, listed, ranked.scores[profile])
    kinds, causes = ranked.because_kinds[profile], ranked.because_rows[profile]
    name_kinds(network, features, count, listed, lineup, kinds)
    name_causes(vectors, history.recent, work.ties, index, listed, kinds, lineup.best, causes)
    clear(index, end)
