"""Subwords: a word's prefix, and its character 3- and 4-grams."""

import numpy as np

from palate.classify.features.keys import Keys, Kind, key_of, kind_of
from palate.classify.features.terms import MAX_WORD, Terms
from palate.kernels.compiling import kernel, kernel_helper
from palate.text.hashing import extend_hash, hash_of
from palate.text.tokens import DIGIT, LETTER, Indices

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
    codes, categories, skeleton, term_keys, spans, _ = terms
    keys = np.empty(max_features(terms), np.int64)
    of_term, count = np.empty(len(keys), np.uint32), 0

    def add(kind: int, hashed: int, term: int) -> None:
        nonlocal count
        keys[count], of_term[count] = key_of(kind, hashed), term
        count += 1

    word = np.empty(MAX_WORD, np.uint32)
    for term in chosen:
        start, end, length = spans[term]["start"], spans[term]["end"], 0
        is_word = kind_of(term_keys[term]) == Kind.WORD and start < end
        if not is_word or categories[codes[start]] not in (LETTER, DIGIT):
            continue
        for at in range(start, min(end, start + 2 * MAX_WORD)):
            if categories[codes[at]] <= DIGIT and length < MAX_WORD:  # not the gaps in `f r e e`
                word[length] = skeleton[at]
                length += 1
        if length > 2:
            add(Kind.PREFIX, hash_of(word, 0, min(length, 4)), term)
        # `lastN` is the hash of the last N characters. A one-letter word has no n-grams.
        last1, last2, last3 = extend_hash(0, PADDING), 0, 0
        for position in range(length + 1 if length > 1 else length):
            code = word[position] if position < length else PADDING
            last4, last3 = extend_hash(last3, code), extend_hash(last2, code)
            last2, last1 = extend_hash(last1, code), extend_hash(0, code)
            if position > 0:
                add(Kind.GRAM3, last3, term)
            if position > 1:
                add(Kind.GRAM4, last4, term)
    return keys[:count], of_term[:count]
