"""The parts of a word: a prefix, character 3- and 4-grams, and the shape of its digits."""

import numpy as np
from numpy.typing import NDArray

from palate.classify.features import GRAM3, GRAM4, KIND_BITS, PREFIX, SHAPE, WORD, key_of
from palate.classify.terms import Terms
from palate.classify.tokens import DIGIT, sorts
from palate.kernels.compiling import kernel

MAX_WORD = 32  # characters of a word that give parts: beyond it lies base64 and the like
BLANK = np.uint64(ord(" "))

Owned = tuple[NDArray[np.uint64], NDArray[np.uint32]]
"""Keys of features, and what each belongs to."""


def most_features(terms: Terms) -> int:
    """The terms and their parts are never more than this."""
    return 2 * (len(terms.codes) + len(terms.keys))


def features_of(terms: Terms) -> Owned:
    """Every term and part, each with the index of its message."""
    sizes = (terms.bounds[:, 2] - terms.bounds[:, 0]).astype(np.int64)
    messages = np.arange(len(sizes), dtype=np.uint32).repeat(sizes)
    keys, owners = parts_of(terms, np.arange(len(messages)), messages)
    return np.concatenate([terms.keys, keys]), np.concatenate([messages, owners])


def parts_of(terms: Terms, wanted: NDArray[np.int64], owners: NDArray[np.uint32]) -> Owned:
    """The parts of the words among the wanted terms, each with its term's entry in `owners`."""
    room = most_features(terms)
    keys, key_owners = np.empty(room, np.uint64), np.empty(room, np.uint32)
    count = _parts(terms.codes, sorts(), terms.keys, terms.spans, wanted, owners, keys, key_owners)
    return keys[:count], key_owners[:count]


@kernel
def _parts(
    codes: NDArray[np.uint32],
    sorts: NDArray[np.uint8],
    term_keys: NDArray[np.uint64],
    spans: NDArray[np.void],
    wanted: NDArray[np.int64],
    term_owners: NDArray[np.uint32],
    keys: NDArray[np.uint64],
    owners: NDArray[np.uint32],
) -> int:
    count = 0

    def offer(key: np.uint64, owner: int, is_wanted: bool) -> None:
        nonlocal count
        keys[np.uint64(count)], owners[np.uint64(count)] = key, owner
        count += is_wanted

    def offer_grams(window: np.uint64, filled: int, owner: int) -> None:
        offer(key_of(window << np.uint64(16), GRAM3), owner, filled >= 3)
        offer(key_of(window, GRAM4), owner, filled >= 4)

    for term in wanted:
        if term_keys[term] & KIND_BITS != WORD:
            continue
        start, owner = spans[term]["start"], term_owners[term]
        end = min(spans[term]["end"], start + MAX_WORD)
        if start == end or sorts[codes[start]] > DIGIT:
            continue
        window = prefix = BLANK  # the last four characters, 16 bits each
        shape = 1 << 8  # above any range of length, which is a shape too
        has_digits = False
        for at in range(start, end):
            code = codes[np.uint64(at)]
            window = (window << np.uint64(16)) ^ code
            prefix = window if at < start + 4 else prefix
            offer_grams(window, at - start + 2, owner)
            # A bit for each digit and each run of letters, so that `150p` and `250ml` are alike.
            if sorts[code] == DIGIT:
                shape, has_digits = 2 * shape, True
            elif shape % 2 == 0:
                shape = 2 * shape + 1
        offer_grams((window << np.uint64(16)) ^ BLANK, 4 * (end - start > 1), owner)
        offer(key_of(prefix, PREFIX), owner, end - start > 2)
        offer(key_of(np.uint64(shape), SHAPE), owner, has_digits)
    return count
