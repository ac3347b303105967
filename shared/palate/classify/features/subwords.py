"""Subwords: a word's prefix, its character 3- and 4-grams, and the shape of its digits."""

import numpy as np
from numpy.typing import NDArray

from palate.classify.features.keys import Keys, Kind, key_of, kind_of
from palate.classify.features.terms import Terms
from palate.kernels.compiling import kernel, kernel_helper
from palate.text.hashing import extend_hash, hash_of
from palate.text.tokens import DIGIT, LETTER, Codes, Indices

MAX_WORD = 32  # characters of a word that give subwords: beyond it lies base64 and the like
PADDING = ord(" ")  # on both sides of a word, so that n-grams show where it starts and ends


@kernel_helper
def max_features(terms: Terms) -> int:
    """An upper bound on the number of terms and subwords together."""
    return 2 * (len(terms.codes) + len(terms.keys))


def all_features(terms: Terms) -> tuple[Keys, Indices]:
    """The key of every term and subword, and the index of the document that each is in."""
    sizes = terms.bounds[:, -1] - terms.bounds[:, 0]
    documents = np.arange(len(sizes), dtype=np.uint32).repeat(sizes)
    keys, of_term = subwords(terms, np.arange(sizes.sum(), dtype=np.uint32))
    return np.concatenate([terms.keys, keys]), np.concatenate([documents, documents.take(of_term)])


@kernel
def subwords(terms: Terms, chosen: Indices) -> tuple[Keys, Indices]:
    """The keys of the chosen terms' subwords, and the index of the term that each is from."""
    codes, categories, term_keys, spans, _ = terms
    keys = np.empty(max_features(terms), np.int64)
    of_term, count = np.empty(len(keys), np.uint32), 0

    def add(kind: int, hashed: int, term: int) -> None:
        nonlocal count
        keys[count], of_term[count] = key_of(kind, hashed), term
        count += 1

    for term in chosen:
        start = spans[term]["start"]
        end = min(spans[term]["end"], start + MAX_WORD)
        is_word = kind_of(term_keys[term]) == Kind.WORD and start < end
        if not is_word or categories[codes[start]] not in (LETTER, DIGIT):
            continue
        shape = _digit_shape(codes, categories, start, end)
        if shape:
            add(Kind.SHAPE, extend_hash(0, shape), term)
        if end - start > 2:
            add(Kind.PREFIX, hash_of(codes, start, min(end, start + 4)), term)
        # `lastN` is the hash of the last N characters. A one-letter word has no n-grams.
        last1, last2, last3 = extend_hash(0, PADDING), 0, 0
        for position in range(start, end + 1 if end - start > 1 else end):
            code = codes[position] if position < end else PADDING
            last4, last3 = extend_hash(last3, code), extend_hash(last2, code)
            last2, last1 = extend_hash(last1, code), extend_hash(0, code)
            if position > start:
                add(Kind.GRAM3, last3, term)
            if position > start + 1:
                add(Kind.GRAM4, last4, term)
    return keys[:count], of_term[:count]


@kernel_helper
def _digit_shape(codes: Codes, categories: NDArray[np.uint8], start: int, end: int) -> int:
    """A 0 bit for each digit and a 1 for each run of letters, so that `150p` is like `250ml`.
    A word with no digit gives 0."""
    shape, has_digit = 1 << 8, False  # above the buckets of length, which are shapes too
    for position in range(start, end):
        if categories[codes[position]] == DIGIT:
            shape, has_digit = 2 * shape, True
        elif shape % 2 == 0:
            shape = 2 * shape + 1
    return shape if has_digit else 0
