"""From tokens to terms, and from terms to features: 64-bit keys whose low bits are their kind.

A term is a word, a pair or the like, and counts once in a message. Every term is a feature, and
a word also brings its parts: a prefix, character 3- and 4-grams and the shape of its digits.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.classify.tokens import DIGIT, PUNCTUATION, UNSPACED, VALUE, sorts, tokenise
from palate.compiled import kernel

KINDS = 9
WORD, SIGN, PAIR, PREFIX, GRAM3, GRAM4, SHAPE, FIELD_WORD, FIELD_VALUE = range(KINDS)
KIND_BITS = np.uint64(0b1111)

MAX_WORD = 32  # characters of a word that give parts: beyond it lies base64 and the like
BLANK = np.uint64(ord(" "))

# `codes[start:end]` can be shown as evidence. It is empty if it would mean nothing to a person.
TERM = np.dtype([("key", "u8"), ("start", "u4"), ("end", "u4"), ("field", "u4")], align=True)


class Terms(NamedTuple):
    """Message `i` has the terms `terms[starts[i]:starts[i + 1]]`, which point into `codes`."""

    codes: NDArray[np.uint32]
    terms: NDArray[np.void]
    starts: NDArray[np.int64]


def terms_of(messages: Sequence[str]) -> Terms:
    """The terms of messages that `reading.read` gave."""
    codes, tokens, token_starts = tokenise(messages)
    terms = np.empty(3 * len(tokens) + 2 * len(messages), TERM)
    starts = np.zeros(len(token_starts), np.int64)
    _terms(tokens, token_starts, np.empty(16 * len(tokens), np.uint64), terms, starts)
    return Terms(codes, terms[: starts[-1]], starts)


def features_of(
    codes: NDArray[np.uint32], terms: NDArray[np.void]
) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """The keys of the terms' features, and for each key the index of its term."""
    room = 2 * (len(codes) + len(terms))
    keys, owners = np.empty(room, np.uint64), np.empty(room, np.int64)
    count = _features(codes, sorts(), terms, keys, owners)
    return keys[:count], owners[:count]


@kernel
def _terms(
    tokens: NDArray[np.void],
    token_starts: NDArray[np.int64],
    seen: NDArray[np.uint64],
    terms: NDArray[np.void],
    starts: NDArray[np.int64],
) -> None:
    count = 0

    def offer(key: np.uint64, start: int, end: int, field: int, is_new: bool) -> None:
        nonlocal count
        term = terms[np.uint64(count)]
        term["key"], term["start"], term["end"], term["field"] = key, start, end, field
        count += is_new

    for message in range(len(starts) - 1):
        first, stop = token_starts[message], token_starts[message + 1]
        room = 16 * (stop - first)
        for place in range(room):
            seen[place] = 0
        last_hash = last_pair = last_of_text = np.uint64(0)
        last_start, last_sort, length = 0, PUNCTUATION, 0
        for index in range(first, stop):
            token = tokens[np.uint64(index)]
            hashed, sort, field = token["hash"], token["sort"], token["field"]
            start, end = token["start"], token["end"]
            in_run = sort == UNSPACED and last_sort == UNSPACED
            opens_run = index + 1 < stop and sort == tokens[index + 1]["sort"] == UNSPACED
            # A sign, or one character out of a run, says too little to be shown alone.
            shown = end if sort == PUNCTUATION or in_run or opens_run else start
            word = _key(hashed, _word_kind(sort, field))
            offer(word, shown, end, field, _is_new(seen, room, word))

            shown = last_start if max(sort, last_sort) < PUNCTUATION else end
            pair = _key(last_hash * np.uint64(31) + hashed, FIELD_WORD if field else PAIR)
            offer(pair, shown, end, field, sort != VALUE and _is_new(seen, room, pair))
            if in_run and not field:  # three characters do the work of a word's parts
                triple = _key(last_pair + hashed, GRAM4)
                offer(triple, shown, end, field, _is_new(seen, room, triple))

            last_hash, last_pair, last_start, last_sort = hashed, pair, start, sort
            if sort == VALUE:
                last_hash = np.uint64(0)
            elif not field:
                last_of_text, length = hashed, length + end - start + 1
        offer(_key(last_of_text * np.uint64(31), PAIR), 0, 0, 0, True)
        offer(_key(np.uint64(math.frexp(float(length) ** 2)[1]), SHAPE), 0, 0, 0, True)
        starts[message + 1] = count


@kernel
def _features(
    codes: NDArray[np.uint32],
    sorts: NDArray[np.uint8],
    terms: NDArray[np.void],
    keys: NDArray[np.uint64],
    owners: NDArray[np.int64],
) -> int:
    count = 0

    def emit(key: np.uint64, owner: int) -> None:
        nonlocal count
        keys[np.uint64(count)], owners[np.uint64(count)] = key, owner
        count += 1

    def emit_grams(window: np.uint64, filled: int, owner: int) -> None:
        if filled >= 3:
            emit(_key(window << np.uint64(16), GRAM3), owner)
        if filled >= 4:
            emit(_key(window, GRAM4), owner)

    for owner, term in enumerate(terms):
        emit(term["key"], owner)
        start, end = term["start"], min(term["end"], term["start"] + MAX_WORD)
        if term["key"] & KIND_BITS != WORD or start == end or sorts[codes[start]] > DIGIT:
            continue
        window = prefix = BLANK  # the last four characters, 16 bits each
        shape = 1 << 8  # above any range of length, which is a shape too
        has_digits = False
        for at in range(start, end):
            code = codes[np.uint64(at)]
            window = (window << np.uint64(16)) ^ code
            prefix = window if at < start + 4 else prefix
            emit_grams(window, at - start + 2, owner)
            # A bit for each digit and each run of letters, so that `150p` and `250ml` are alike.
            if sorts[code] == DIGIT:
                shape, has_digits = 2 * shape, True
            elif shape % 2 == 0:
                shape = 2 * shape + 1
        if end - start > 1:
            emit_grams((window << np.uint64(16)) ^ BLANK, 4, owner)
        if end - start > 2:
            emit(_key(prefix, PREFIX), owner)
        if has_digits:
            emit(_key(np.uint64(shape), SHAPE), owner)
    return count


@kernel
def _word_kind(sort: int, field: int) -> int:
    if field:
        return FIELD_VALUE if sort == VALUE else FIELD_WORD
    return SIGN if sort == PUNCTUATION else WORD


@kernel
def _key(hashed: np.uint64, kind: int) -> np.uint64:
    """Never 0, which marks an empty place in a table."""
    hashed = (hashed ^ (hashed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    hashed = (hashed ^ (hashed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    hashed ^= hashed >> np.uint64(32)
    return (hashed << np.uint64(5)) | np.uint64(0b10000 + kind)


@kernel
def _is_new(seen: NDArray[np.uint64], room: int, key: np.uint64) -> bool:
    """Add the key to the hash set `seen[:room]`."""
    place = ((key >> np.uint64(32)) * np.uint64(room)) >> np.uint64(32)
    while seen[place] != 0 and seen[place] != key:
        place = (place + np.uint64(1)) % np.uint64(room)
    is_new = bool(seen[place] == 0)
    seen[place] = key
    return is_new
