"""The catalog's texts as TF-IDF vectors, kept current one item at a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from palate.kernels.arrays import Ragged, Rows, grown
from palate.recommend.openings import Openings
from palate.recommend.options import ContentOptions
from palate.recommend.postings import Postings
from palate.recommend.vectors import Floats, Vectors, rescale
from palate.recommend.vocabulary import Vocabulary
from palate.text.terms import Integers, Tokeniser

# Tokenising takes tens of bytes a character, so a large batch goes in parts.
CHARACTERS_AT_ONCE = 1 << 18
NO_TEXT = 0
# Rows that postings miss are scored one by one, which is cheaper than a rebuild up to this share.
UNPOSTED_SHARE = 0.02


@dataclass
class Refit:
    """A snapshot of the corpus. `run` fits its IDF and scales, and needs no lock."""

    options: ContentOptions
    edition: int
    size: int
    frequencies: Integers
    vectors: Vectors
    renews_postings: bool
    postings: Postings | None = None
    done: bool = False

    def run(self) -> None:
        self.vectors.idf[:] = idf(self.options, self.size, self.frequencies)
        rescale(self.vectors, np.arange(len(self.vectors.scales), dtype=np.int32))
        if self.renews_postings:
            self.postings = Postings.of(self.vectors, self.frequencies)
        self.done = True


def idf(options: ContentOptions, size: int, frequencies: Integers) -> Floats:
    if options.idf == "smooth":
        return np.log((1 + size) / (1 + frequencies)) + 1
    return np.log(max(size, 1) / np.maximum(frequencies, 1))


class Corpus:
    """Between fits a known term keeps its IDF, and a new one gets the IDF that it has on arrival.

    Rows hold terms, not weights, so a refit rewrites one number per term and one per row.
    """

    def __init__(self, options: ContentOptions, stop_words: Collection[str]) -> None:
        self.vocabulary = Vocabulary()
        self.scratch: Floats = np.zeros(0)
        self.unfitted = 0  # rows whose text has changed since the last fit
        self.postings = Postings.empty(self.vocabulary.frequencies)
        self._options = options
        self._tokeniser = Tokeniser(stop_words, options.ngrams)
        self._terms = Ragged(np.dtype(np.uint32))
        self._idf: Floats = np.zeros(0)
        self._scales: Floats = np.zeros(0)
        self._openings: Openings | None = None
        self._digests: Integers = np.zeros(0, np.int64)
        self._size = 0
        # Each change makes a new edition. A fit leaves the rows and terms that are newer than it.
        self._edition = self._fitted_edition = self._posted_edition = 0
        self._unposted: Rows | None = None
        self._row_editions: Integers = np.zeros(0, np.int64)
        self._term_editions: Integers = np.zeros(0, np.int64)

    @property
    def vectors(self) -> Vectors:
        return Vectors(self._terms.spans, self._terms.values, self._idf, self._scales)

    @property
    def openings(self) -> Vectors:
        self._openings = self._openings or Openings(self.vectors)
        return self._openings.vectors

    @property
    def unposted(self) -> Rows:
        """The rows that have changed since the postings were made, which are wrong about them."""
        if self._unposted is None:
            self._unposted = self._rows_after(self._posted_edition)
        return self._unposted

    def put(self, rows: Rows, texts: Sequence[str | None]) -> None:
        """Set the texts of these rows, which must differ from each other. None empties a row."""
        self._terms.reserve(rows)
        capacity = len(self._terms.spans)
        self._scales, self._digests = grown(self._scales, capacity), grown(self._digests, capacity)
        self._row_editions = grown(self._row_editions, capacity)

        digests = np.array([NO_TEXT if t is None else hash(t) | 1 for t in texts], np.int64)
        changed = np.flatnonzero(digests != self._digests[rows])
        self._size += int(np.count_nonzero(digests) - np.count_nonzero(self._digests[rows]))
        self._digests[rows] = digests
        self._edition += 1
        rows, new_texts = rows[changed], [texts[place] or "" for place in changed.tolist()]
        self.unfitted += int(np.count_nonzero(self._row_editions[rows] <= self._fitted_edition))
        self._row_editions[rows] = self._edition

        start = characters = 0
        for end, text in enumerate(new_texts, 1):
            characters += len(text)
            if characters >= CHARACTERS_AT_ONCE or end == len(new_texts):
                self._replace(rows[start:end], new_texts[start:end])
                start, characters = end, 0
        if self._openings and self._openings.can_follow(self.vectors):
            self._openings.follow(self.vectors, rows)
        else:
            self._openings = None

    def begin_refit(self) -> Refit:
        frequencies, spans = self.vocabulary.frequencies.copy(), self._terms.spans.copy()
        vectors = Vectors(
            spans, self._terms.values, np.zeros(len(frequencies)), np.zeros(len(spans))
        )
        renew = len(self.unposted) > UNPOSTED_SHARE * self._size
        return Refit(self._options, self._edition, self._size, frequencies, vectors, renew)

    def finish_refit(self, refit: Refit) -> None:
        if not refit.done:
            raise ValueError("this refit has not run: call its `run` before finishing it")
        _, _, fitted_idf, fitted_scales = refit.vectors
        older = self._term_editions[: len(fitted_idf)] <= refit.edition
        np.copyto(self._idf[: len(fitted_idf)], fitted_idf, where=older)
        self._scales[: len(fitted_scales)] = fitted_scales
        newer_rows = self._rows_after(refit.edition)
        rescale(self.vectors, newer_rows)
        self._openings = None
        self._fitted_edition, self.unfitted = refit.edition, len(newer_rows)
        if refit.postings is not None:
            self.postings, self._posted_edition = refit.postings, refit.edition
            self._unposted = newer_rows

    def _rows_after(self, edition: int) -> Rows:
        return np.flatnonzero(self._row_editions > edition).astype(np.int32)

    def _replace(self, rows: Rows, texts: Sequence[str]) -> None:
        found = self._tokeniser.terms(texts)
        # Adding comes before removing, so that kept terms keep their IDF.
        terms, new = self.vocabulary.add(found)
        self.vocabulary.remove(self._terms, rows)
        self._terms.put(rows, found.lengths, terms)
        self._unposted = None

        frequencies = self.vocabulary.frequencies
        self._idf = grown(self._idf, len(frequencies))
        self._term_editions = grown(self._term_editions, len(frequencies))
        self.scratch = grown(self.scratch, len(frequencies))
        self._idf[new] = idf(self._options, self._size, frequencies[new])
        self._term_editions[new] = self._edition
        rescale(self.vectors, rows)
