"""Texts as TF-IDF vectors with an inverted index, kept current one item at a time."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Floats, Integers, Ragged, Rows, Spans, grown
from palate.kernels.compiling import kernel
from palate.recommend.items.vectors import Terms, Vectors, positions, rescale
from palate.recommend.items.vocabulary import Vocabulary
from palate.recommend.options import ContentOptions
from palate.text.terms import Tokeniser

# Tokenising takes tens of bytes a character, so a large batch goes in parts.
CHARACTERS_AT_ONCE = 1 << 18
NO_TEXT = 0
# Truncated vectors stop at this many terms, so that no long item can slow every list.
MAX_TERMS, UNLIMITED = 2_000, 1 << 40


class Postings(NamedTuple):
    """The inverted index: a term's rows and counts are at `starts[term]:starts[term + 1]`."""

    starts: Integers
    rows: NDArray[np.uint32]
    counts: Float32s


@kernel
def _postings(vectors: Vectors, rows: Rows) -> Postings:
    """The index of these rows. Each term lists them in the order given.

    It is a counting sort, since transposing with scipy takes several times the index's memory.
    """
    starts = np.zeros(len(vectors.idf) + 1, np.int64)
    for row in rows:
        previous = -1
        for position in positions(vectors, row):
            term = vectors.terms[position]
            starts[term + 1] += term != previous
            previous = term
    starts = starts.cumsum()
    postings = Postings(starts, np.empty(starts[-1], np.uint32), np.zeros(starts[-1], np.float32))
    ends = starts.copy()
    for row in rows:
        previous = -1
        for position in positions(vectors, row):
            term = vectors.terms[position]
            ends[term] += term != previous
            postings.rows[ends[term] - 1], previous = row, term
            postings.counts[ends[term] - 1] += 1
    return postings


@dataclass
class Fit:
    """A snapshot of a corpus. `run` fits its IDF, scales and postings, and needs no lock."""

    revision: int
    fit_idf: Callable[[], Floats]
    vectors: Vectors
    truncated: Vectors
    rows: Rows  # to index
    keys: Integers  # of those rows
    postings: Postings | None = None

    def run(self) -> None:
        self.vectors.idf[:] = self.fit_idf()
        _rescale(self.vectors, self.truncated, np.arange(len(self.vectors.spans), dtype=np.int32))
        # Workers number their rows differently, but they agree on the order of the keys.
        self.rows = self.rows[self.keys.argsort()]
        self.postings = _postings(self.vectors, self.rows)


def idf(options: ContentOptions, size: int, frequencies: Integers) -> Floats:
    if options.idf == "smooth":
        return np.log((1 + size) / (1 + frequencies)) + 1
    return np.log(max(size, 1) / np.maximum(frequencies, 1))


def _blank_vectors(spans: Spans, terms: Terms, idf: Floats, max_terms: int) -> Vectors:
    return Vectors(spans, terms, idf, np.zeros(len(spans)), np.zeros(len(spans), "f4"), max_terms)


def _rescale(whole: Vectors, truncated: Vectors, rows: Rows) -> None:
    rescale(whole, rows)
    truncated.scales[rows], truncated.idf_sums[rows] = whole.scales[rows], whole.idf_sums[rows]
    rescale(truncated, rows[np.diff(whole.spans[rows])[:, 0] > MAX_TERMS])


class Corpus:
    """Between fits a known term keeps its IDF, and a new one gets the IDF that it has on arrival.

    Rows hold terms, not weights, so a new IDF changes one number per term and one scale per row.

    vectors    each row's whole text
    truncated  its first MAX_TERMS terms
    """

    def __init__(self, options: ContentOptions, stop_words: Collection[str] | None) -> None:
        self.vocabulary = Vocabulary()
        self.postings = Postings(np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(0, "f4"))
        self.indexed: Rows = np.zeros(0, np.int32)  # the rows in the postings, in order of key
        self.unfitted: Rows = np.zeros(0, np.int32)  # the rows changed since the last fit
        self._options = options
        self._tokeniser = Tokeniser(stop_words, options.ngrams)
        self._terms = Ragged(np.dtype(np.uint32))
        self._idf = np.zeros(0)
        self.vectors = _blank_vectors(self._terms.spans, self._terms.values, self._idf, UNLIMITED)
        self.truncated = _blank_vectors(self._terms.spans, self._terms.values, self._idf, MAX_TERMS)
        self._digests = self._row_revisions = self._term_revisions = np.zeros(0, np.int64)
        self._size = 0
        self._words: Vectors | None = None
        # Each `put` is a revision. A fit leaves alone the rows and terms that are newer than it.
        self._revision = self._fitted_revision = 0

    @property
    def words(self) -> Vectors:
        """`truncated`, with no weight on numbers, since a shared number is a poor explanation."""
        if self._words is None:
            self._words = self.truncated._replace(idf=self._idf * self.vocabulary.has_letter)
        return self._words

    def put(self, rows: Rows, texts: Sequence[str | None]) -> None:
        """Set the texts of these rows, which must differ from each other. None empties a row."""
        self._terms.reserve(rows)
        capacity = len(self._terms.spans)
        self._digests = grown(self._digests, capacity)
        self._row_revisions = grown(self._row_revisions, capacity)
        self._rebind_vectors()

        digests = np.array([NO_TEXT if t is None else hash(t) | 1 for t in texts], np.int64)
        changed = np.flatnonzero(digests != self._digests[rows])
        self._size += int(np.count_nonzero(digests) - np.count_nonzero(self._digests[rows]))
        self._digests[rows] = digests
        self._revision += 1
        rows, new_texts = rows[changed], [texts[at] or "" for at in changed.tolist()]
        were_fitted = self._row_revisions[rows] <= self._fitted_revision
        self.unfitted = np.append(self.unfitted, rows[were_fitted])
        self._row_revisions[rows] = self._revision

        start = characters = 0
        for end, text in enumerate(new_texts, 1):
            characters += len(text)
            if characters >= CHARACTERS_AT_ONCE or end == len(new_texts):
                self._set_texts(rows[start:end], new_texts[start:end])
                start, characters = end, 0

    def begin_fit(self, keys: Integers | None = None) -> Fit:
        """With each row's key, the fit also builds postings."""
        frequencies, spans = self.vocabulary.frequencies.copy(), self._terms.spans.copy()
        arrays = spans, self._terms.values, np.zeros(len(frequencies))
        whole, truncated = _blank_vectors(*arrays, UNLIMITED), _blank_vectors(*arrays, MAX_TERMS)
        rows = np.flatnonzero([] if keys is None else self._digests).astype(np.int32)
        keys = np.zeros(0, np.int64) if keys is None else keys[rows]
        fit_idf = partial(idf, self._options, self._size, frequencies)
        return Fit(self._revision, fit_idf, whole, truncated, rows, keys)

    def finish_fit(self, fit: Fit) -> None:
        if fit.postings is None:
            raise ValueError("this refit has not run: call its `run` before finishing it")
        terms, rows = len(fit.vectors.idf), len(fit.vectors.scales)
        older = self._term_revisions[:terms] <= fit.revision
        np.copyto(self._idf[:terms], fit.vectors.idf, where=older)
        for own, fitted in ((self.vectors, fit.vectors), (self.truncated, fit.truncated)):
            own.scales[:rows], own.idf_sums[:rows] = fitted.scales, fitted.idf_sums
        self.unfitted = np.flatnonzero(self._row_revisions > fit.revision).astype(np.int32)
        _rescale(self.vectors, self.truncated, self.unfitted)
        self.postings, self.indexed, self._fitted_revision = fit.postings, fit.rows, fit.revision
        self._words = None

    def _rebind_vectors(self) -> None:
        """Point the vectors at the current terms and IDF, which move when they grow."""
        self._words = None
        (spans, terms), rows = self._terms.arrays, len(self._terms.spans)
        self.vectors, self.truncated = (
            Vectors(spans, terms, self._idf, grown(scales, rows), grown(sums, rows), most)
            for *_, scales, sums, most in (self.vectors, self.truncated)
        )

    def _set_texts(self, rows: Rows, texts: Sequence[str]) -> None:
        found = self._tokeniser.terms(texts)
        # Adding comes before removing, so that kept terms keep their IDF.
        terms, new = self.vocabulary.add(found)
        self.vocabulary.remove(self._terms, rows)
        self._terms.put(rows, found.lengths, terms)

        frequencies = self.vocabulary.frequencies
        self._idf = grown(self._idf, len(frequencies))
        self._term_revisions = grown(self._term_revisions, len(frequencies))
        self._idf[new] = idf(self._options, self._size, frequencies[new])
        self._term_revisions[new] = self._revision
        self._rebind_vectors()
        _rescale(self.vectors, self.truncated, rows)
