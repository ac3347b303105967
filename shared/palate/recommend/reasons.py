"""The explain stage: the lists as they are shown, each item with its score and its reason."""

import numpy as np

from palate.kernels.arrays import Flags, Float32s, Rows, Spans, indices, matrix_spans, spans_of
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import LINE, load, sum_of, zeros
from palate.recommend.blend_query import BlendQuery
from palate.recommend.features.factors import closest_items
from palate.recommend.features.proximity import nearest_items
from palate.recommend.items.vectors import (
    Vectors,
    add_to_index,
    clear_index,
    cosines_with_index,
    new_index,
    term_count,
)
from palate.recommend.lists.met import MetItems
from palate.recommend.query import Query
from palate.recommend.ranker.model import Scorer
from palate.recommend.ranking import NO_ROW, REASON_KINDS, Ranked
from palate.recommend.retrieval.related import strongest_anchors
from palate.recommend.rules.base import EMPTY, Order, Scored

CONTENT, PROXIMITY, TREND, NEW, REPEAT = range(len(REASON_KINDS))
# A signal's reason has the same name, apart from these.
KINDS = {"freshness": NEW, "novelty": NEW, "embedding": CONTENT}


def explain_by_content(query: Query, scored: Scored, order: Order) -> Ranked:
    """The reason is always the met item that adds most to the cosine."""
    lengths, rows, scores = _listed(scored.candidates.rows, scored.scores, order)
    causes = _most_similar(query.catalog.vectors, query.met, rows, rows != NO_ROW)
    return Ranked(lengths, rows, scores, np.full(rows.shape, CONTENT, np.int8), causes)


def explain_as(kind: int, query: Query, scored: Scored, order: Order) -> Ranked:
    """For a source that has one reason for everything."""
    lengths, rows, scores = _listed(scored.candidates.rows, scored.scores, order)
    kinds, causes = np.full(rows.shape, kind, np.int8), np.full_like(rows, NO_ROW)
    return Ranked(lengths, rows, scores, kinds, causes)


def explain_by_baskets(query: BlendQuery, scored: Scored, order: Order) -> Ranked:
    ranked = explain_as(PROXIMITY, query, scored, order)
    return ranked._replace(because_rows=strongest_anchors(query, ranked.rows))


def explain_by_signal(scorer: Scorer, query: BlendQuery, scored: Scored, order: Order) -> Ranked:
    """The reason is the signal with the largest lift, and so the largest share when explained."""
    candidates = scored.candidates
    lengths, rows, scores = _listed(candidates.rows, scored.scores, order)
    lifts, parts = signal_lifts(scorer, scored, order)
    by_signal = np.array([_kind_of(signal) for signal in scorer.signals], np.int8)
    # An item that nothing lifts is there for what adds most to its score.
    strongest = np.where(lifts.max(axis=0) > 0, lifts.argmax(axis=0), parts.argmax(axis=0))
    kinds = np.where(np.maximum(lifts, parts).max(axis=0) > 0, by_signal[strongest], np.int8(NEW))
    kinds[rows == NO_ROW] = NEW

    recent = query.recent.items[:, ::-1]
    met = MetItems(matrix_spans(*recent.shape), recent["row"].flatten(), recent["weight"].flatten())
    causes = _most_similar(query.catalog.corpus.words, met, rows, kinds == CONTENT)
    is_near = kinds == PROXIMITY
    causes[is_near] = nearest_items(query, spans_of(is_near.sum(axis=1)), rows[is_near])
    is_near &= causes == NO_ROW
    causes[is_near] = closest_items(query.statistics, query.recent, rows, is_near)[is_near]
    shares = _softmax_scores(candidates.spans, scored.scores, scores, lengths)
    return Ranked(lengths, rows, shares, kinds, causes)


def signal_lifts(scorer: Scorer, scored: Scored, order: Order) -> tuple[Float32s, Float32s]:
    """Each signal's lift of these candidates, and its part of their scores: (signals, lists, k).

    A lift is how much the item's lead over the average candidate would shrink without the signal.
    It is never positive for a signal that the item lacks.
    """
    columns = _with_averages(scored.features.values, scored.candidates.spans, order)
    found = scorer.contributions(columns.reshape(len(columns), -1))
    both = found.reshape(len(found), *columns.shape[1:])
    parts, averages, at = both[..., :-1], both[..., -1:], scorer.signals.index
    averages[at("repeat")] = 0  # it counts even where every candidate was taken before
    lifts = parts - averages
    lifts = np.where(parts == 0, np.minimum(lifts, 0), lifts)

    # A ranker may learn to like low novelty. Such an item is there for its words, not as new.
    novelty = columns[scored.features.names.index("novelty")]
    for_familiarity = lifts[at("novelty")].clip(0) * (novelty[:, :-1] < novelty[:, -1:])
    lifts[at("novelty")] -= for_familiarity
    lifts[at("content")] += for_familiarity
    return lifts, parts


def _kind_of(signal: str) -> int:
    return REASON_KINDS.index(signal) if signal in REASON_KINDS else KINDS.get(signal, NEW)


@kernel
def _listed(rows: Rows, scores: Float32s, order: Order) -> tuple[Rows, Rows, Float32s]:
    """The lists' lengths (lists,), and their rows and scores (lists, k), padded."""
    lengths, listed = np.zeros(len(order), np.int32), np.full(order.shape, NO_ROW, np.int32)
    listed_scores = np.zeros(order.shape, np.float32)
    for list_ in range(len(order)):
        for candidate in order[list_]:
            if candidate != EMPTY:
                listed[list_, lengths[list_]] = rows[candidate]
                listed_scores[list_, lengths[list_]] = scores[candidate]
                lengths[list_] += 1
    return lengths, listed, listed_scores


@kernel
def _softmax_scores(spans: Spans, scores: Float32s, listed: Float32s, lengths: Rows) -> Float32s:
    """The softmax of `listed` (lists, k) among all the candidates, but never rising down a list."""
    shares = np.zeros(listed.shape, np.float32)
    for list_ in range(len(spans)):
        best, total, share = np.float32(-np.inf), 0.0, 1.0
        for at in indices(spans, list_):
            best = max(best, scores[at])
        for at in indices(spans, list_):
            total += np.exp(scores[at] - best)
        for place in range(lengths[list_]):
            shares[list_, place] = share = min(share, np.exp(listed[list_, place] - best) / total)
    return shares


@kernel
def _with_averages(features: Float32s, spans: Spans, order: Order) -> Float32s:
    """(features, lists, k + 1): each list's candidates in `order`, and then its average one."""
    count, k = order.shape
    columns = np.zeros((len(features), count, k + 1), np.float32)
    for feature in range(len(features)):
        for list_ in range(count):
            for place in range(k):
                if order[list_, place] != EMPTY:
                    columns[feature, list_, place] = features[feature, order[list_, place]]
            columns[feature, list_, k] = _mean(features, feature, spans[list_, 0], spans[list_, 1])
    return columns


@kernel_helper
def _mean(features: Float32s, feature: int, start: int, end: int) -> float:
    """The mean of one feature over these candidates."""
    lanes, middle = zeros(LINE), end - (end - start) % LINE
    for at in range(start, middle, LINE):
        lanes += load(features, (feature, at), LINE)
    total = sum_of(lanes)
    for at in range(np.uint64(middle), np.uint64(end)):
        total += features[feature, at]
    return float(total / max(1, end - start))


@kernel
def _most_similar(vectors: Vectors, met: MetItems, rows: Rows, wanted: Flags) -> Rows:
    """For each wanted one of `rows` (lists, k), the other met row of most weight times cosine.

    The latest wins a tie. The others get NO_ROW.
    """
    capacity = 0
    for list_ in range(len(rows)):
        terms = 0
        for place in range(rows.shape[1]):
            terms += term_count(vectors, rows[list_, place]) if wanted[list_, place] else 0
        capacity = max(capacity, terms)
    index, causes = new_index(vectors, capacity), np.full(rows.shape, NO_ROW, np.int32)
    places = np.empty(rows.shape[1], np.int64)
    cosines, best = np.empty(rows.shape[1]), np.empty(rows.shape[1])

    for list_ in range(len(rows)):
        count = 0
        for place in range(rows.shape[1]):
            if wanted[list_, place]:
                add_to_index(index, vectors, rows[list_, place])
                places[count], best[count] = place, 0
                count += 1
        to_beat = 0.0 if count else np.inf
        for at in range(met.spans[list_, 1] - 1, met.spans[list_, 0] - 1, -1):
            if met.weights[at] > to_beat:  # or else not even a cosine of 1 would do
                cosines_with_index(index, vectors, met.rows[at], cosines)
                to_beat = np.inf
                for item in range(count):
                    is_other = met.rows[at] != rows[list_, places[item]]
                    if is_other and met.weights[at] * cosines[item] > best[item]:
                        best[item] = met.weights[at] * cosines[item]
                        causes[list_, places[item]] = met.rows[at]
                    to_beat = min(to_beat, best[item])
        clear_index(index)
    return causes
