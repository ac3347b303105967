"""Adds the scores of a document's features up into a logit for each label."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.classify.features.keys import KINDS, Keys, Kind, kind_of
from palate.classify.features.subwords import max_features, subwords
from palate.classify.features.terms import Terms
from palate.classify.model.counts import UNKNOWN
from palate.classify.model.likelihood import Likelihood
from palate.kernels.arrays import Float32s
from palate.kernels.compiling import kernel
from palate.text.tokens import Indices

# A document's features are not independent, so a sum of n scores is divided by (1 + n) ** DAMPING.
# The text and the fields are damped separately, or a long text would outweigh a short field.
DAMPING = 0.6
MAX_CACHED_SCORES = 16_000_000  # rows times labels

_IS_FIELD = np.arange(KINDS) >= Kind.FIELD_WORD
_SAME_SECTION = _IS_FIELD[:, None] == _IS_FIELD  # (KINDS, KINDS)


class Sums(NamedTuple):
    """Each row adds up one or more features."""

    scores: Float32s  # (rows, labels)
    known: NDArray[np.int32]  # (rows,): how many of the features have counts


class DocumentScores(NamedTuple):
    logits: NDArray[np.float64]  # (documents, labels)
    damping: NDArray[np.float64]  # (documents, sections): what each section's sum was multiplied by
    recognised: NDArray[np.bool_]  # (documents,): whether a word or a field has counts
    scores: Float32s  # (rows, labels)
    rows: Indices  # (terms,): each term's row of `scores`


class ScoreCache:
    """A row of `sums` for each feature that has turned up. Row 0, for unknown ones, is zero.

    The first rows stay, as the commonest features come early. Later ones give way to new ones.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        features = len(likelihood.counts.features)
        self._permanent = min(2 * features, MAX_CACHED_SCORES // likelihood.labels)
        self._allocate(rows=1)

    def _allocate(self, rows: int) -> None:
        scores = np.empty((rows, self.likelihood.labels), np.float32)
        self.sums = Sums(scores, np.empty(rows, np.int32))
        self.sums.scores[0], self.sums.known[0], self._used = 0, 0, 1
        self._row_of_id = np.zeros(len(self.likelihood.counts.features), np.uint32)

    def reserve(self, rows: int) -> None:
        """Make room for this many new rows. Rows that were looked up before may be gone."""
        if self._permanent + rows > len(self.sums.known):
            self._allocate(self._permanent + 2 * rows)
        elif self._used + rows > len(self.sums.known):
            self._row_of_id[self._row_of_id >= self._permanent], self._used = 0, self._permanent

    def look_up(self, keys: Keys) -> tuple[NDArray[np.int32], Indices, Indices]:
        """Each key's feature id and row, and the indices of the keys whose rows are new."""
        ids = self.likelihood.counts.ids_of(keys)
        rows, new = _assign_rows(keys, ids, self._row_of_id, self._used)
        if len(new):
            added = slice(self._used, self._used + len(new))
            known = self.likelihood.write_scores(ids.take(new), self.sums.scores[added])
            self.sums.known[added], self._used = known, added.stop
        return ids, rows, new


def score(terms: Terms, cache: ScoreCache, intercepts: NDArray[np.float64]) -> DocumentScores:
    cache.reserve(max_features(terms))
    ids, rows, new_terms = cache.look_up(terms.keys)
    # A word always has the same subwords, so their scores are added to the word's own row, once.
    subword_keys, of_term = subwords(terms, new_terms)
    _, subword_rows, _ = cache.look_up(subword_keys)
    _add_rows(cache.sums, subword_rows, cache.sums, rows.take(of_term))
    logits, damping = _logits(cache.sums, rows, terms.bounds, intercepts, DAMPING)
    recognised = _recognised(cache.likelihood.counts.features, ids, terms.bounds)
    return DocumentScores(logits, damping, recognised, cache.sums.scores, rows)


def score_by_kind(
    likelihood: Likelihood, keys: Keys, documents: Indices, count: int
) -> NDArray[np.float64]:
    """What each kind of feature adds to the logits of `count` documents: (count, KINDS, labels)."""
    cache, labels = ScoreCache(likelihood), likelihood.labels
    sums = Sums(np.zeros((count * KINDS, labels), np.float32), np.zeros(count * KINDS, np.int32))
    targets = documents * KINDS + kind_of(keys).astype(np.uint32)
    batch = min(len(keys), MAX_CACHED_SCORES // 4 // labels)
    for start in range(0, len(keys), batch):
        cache.reserve(batch)
        _, rows, _ = cache.look_up(keys[start : start + batch])
        _add_rows(cache.sums, rows, sums, targets[start : start + batch])
    damping = (1.0 + sums.known.reshape(count, KINDS) @ _SAME_SECTION) ** -DAMPING
    return np.asarray(sums.scores.reshape(count, KINDS, labels) * damping[:, :, None])


@kernel
def _assign_rows(
    keys: Keys, ids: NDArray[np.int32], row_of_id: Indices, first_free: int
) -> tuple[Indices, Indices]:
    """Each key's row, and the indices of the keys that took new rows, from `first_free` on.

    An unknown word takes a row too, since it may have known subwords.
    """
    rows, new, count = np.empty(len(keys), np.uint32), np.empty(len(keys), np.uint32), 0
    for index, feature in enumerate(ids):
        rows[index] = row_of_id[feature]
        if not rows[index] and (feature != UNKNOWN or kind_of(keys[index]) == Kind.WORD):
            rows[index], new[count] = first_free + count, index
            row_of_id[feature] = rows[index] if feature != UNKNOWN else 0
            count += 1
    return rows, new[:count]


@kernel
def _add_rows(source: Sums, source_rows: Indices, target: Sums, target_rows: Indices) -> None:
    """`np.add.at(target, target_rows, source[source_rows])`, for both arrays of `Sums`."""
    for index in range(len(source_rows)):
        source_row, target_row = source_rows[index], target_rows[index]
        target.known[target_row] += source.known[source_row]
        for label in range(source.scores.shape[1]):
            target.scores[target_row, label] += source.scores[source_row, label]


@kernel
def _logits(
    cached: Sums, rows: Indices, bounds: Indices, intercepts: NDArray[np.float64], power: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The `logits` and `damping` of `DocumentScores`. Each section is damped separately."""
    documents, sections, labels = len(bounds), bounds.shape[1] - 1, len(intercepts)
    logits, damping = np.empty((documents, labels)), np.ones((documents, sections))
    sums = np.empty(labels, np.float32)
    for document in range(documents):
        for label in range(labels):
            logits[document, label] = intercepts[label]
        for section in range(sections):
            sums[:], known = 0, 0
            for term in range(bounds[document, section], bounds[document, section + 1]):
                row = rows[term]
                known += cached.known[row]
                for label in range(labels):
                    sums[label] += cached.scores[row, label]
            if known:
                factor = damping[document, section] = (1.0 + known) ** -power
                for label in range(labels):
                    logits[document, label] += factor * sums[label]
    return logits, damping


@kernel
def _recognised(
    features: NDArray[np.void], ids: NDArray[np.int32], bounds: Indices
) -> NDArray[np.bool_]:
    """The `recognised` of `DocumentScores`, from the feature id of each term."""
    recognised = np.zeros(len(bounds), np.bool_)
    for document in range(len(bounds)):
        for term in range(bounds[document, 0], bounds[document, -1]):
            kind = kind_of(features[ids[term]]["key"])
            if features[ids[term]]["size"] and (kind == Kind.WORD or kind >= Kind.FIELD_WORD):
                recognised[document] = True
                break
    return recognised
