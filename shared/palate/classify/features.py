"""The features of a batch of messages, as 64-bit keys whose low bits are their kind.

A feature belongs to a phrase, the piece of the message that can be shown as evidence for it.
A word or a pair counts once in a message, and the parts of a word count once for that word.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.classify.tokens import DIGIT, PUNCTUATION, UNSPACED, VALUE, sorts, tokenise
from palate.compiled import kernel

KINDS = 8
WORD, SIGN, PAIR, PREFIX, GRAM, SHAPE, FIELD_WORD, FIELD_VALUE = range(KINDS)
KIND_BITS = np.uint64(KINDS - 1)

MAX_WORD = 32  # characters of a word that give parts: beyond it lies base64 and the like
BLANK = np.uint64(ord(" "))

PHRASE = np.dtype([("start", "u4"), ("end", "u4"), ("field", "u4")])
UNSHOWN = 0  # the phrase of features that would mean nothing to a person


class Features(NamedTuple):
    """Message `i` has `keys[starts[i]:starts[i + 1]]`. Key `j` belongs to `phrases[owners[j]]`."""

    keys: NDArray[np.uint64]
    starts: NDArray[np.int64]
    owners: NDArray[np.uint32]
    phrases: NDArray[np.void]
    codes: NDArray[np.uint32]


def extract(messages: Sequence[str]) -> Features:
    """The features of messages that `reading.read` gave."""
    codes, tokens, token_starts = tokenise(messages)
    room = len(codes) + 3 * len(tokens) + 2 * len(messages)
    keys, owners = np.empty(room, np.uint64), np.empty(room, np.uint32)
    phrases, starts = np.empty(2 * len(tokens) + 1, PHRASE), np.zeros_like(token_starts)
    used = _extract(codes, sorts(), tokens, token_starts, keys, owners, phrases, starts)
    return Features(keys[: starts[-1]], starts, owners, phrases[:used], codes)


@kernel
def _extract(
    codes: NDArray[np.uint32],
    sorts: NDArray[np.uint8],
    tokens: NDArray[np.void],
    token_starts: NDArray[np.int64],
    keys: NDArray[np.uint64],
    owners: NDArray[np.uint32],
    phrases: NDArray[np.void],
    starts: NDArray[np.int64],
) -> int:
    seen = np.empty(16 * len(tokens) + 1, np.uint64)
    count, used = 0, UNSHOWN + 1

    def phrase(start: int, end: int, field: int) -> int:
        nonlocal used
        new = phrases[np.uint64(used)]
        new["start"], new["end"], new["field"] = start, end, field
        used += 1
        return used - 1

    def emit(key: np.uint64, owner: int) -> None:
        nonlocal count
        keys[np.uint64(count)], owners[np.uint64(count)] = key, owner
        count += 1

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
            word = _key(hashed, _word_kind(sort, field))
            pair = _key(last_hash * np.uint64(31) + hashed, FIELD_WORD if field else PAIR)
            in_run = sort == UNSPACED and last_sort == UNSPACED

            owner = UNSHOWN
            if sort != VALUE and _is_new(seen, room, pair):
                if sort < PUNCTUATION and last_sort < PUNCTUATION:
                    owner = phrase(last_start, end, field)
                emit(pair, owner)
            if in_run and not field:  # three characters do the work of a word's parts
                triple = _key(last_pair + hashed, GRAM)
                if _is_new(seen, room, triple):
                    emit(triple, owner)
            if _is_new(seen, room, word):
                if not in_run:
                    owner = UNSHOWN if sort == PUNCTUATION else phrase(start, end, field)
                emit(word, owner)
                if sort <= DIGIT and end - start > 1 and not field:
                    # The last four characters, 16 bits each, with a blank around the word.
                    window, cut = BLANK, min(end, start + MAX_WORD)
                    for at in range(start, cut):
                        window = (window << np.uint64(16)) ^ codes[np.uint64(at)]
                        if at > start + 1:
                            emit(_key(window, GRAM), owner)
                    emit(_key((window << np.uint64(16)) ^ BLANK, GRAM), owner)
                    if end - start > 2:
                        emit(_key(_packed(codes, start, min(end, start + 4)), PREFIX), owner)
                if sort == DIGIT and not field:
                    emit(_key(_shape(codes, sorts, start, end), SHAPE), owner)

            last_hash, last_pair, last_start, last_sort = hashed, pair, start, sort
            if sort == VALUE:
                last_hash = np.uint64(0)
            elif not field:
                last_of_text, length = hashed, length + end - start + 1
        emit(_key(last_of_text * np.uint64(31), PAIR), UNSHOWN)
        emit(_key(np.uint64(math.frexp(float(length) ** 2)[1]), SHAPE), UNSHOWN)
        starts[message + 1] = count
    return used


@kernel
def _word_kind(sort: int, field: int) -> int:
    if field:
        return FIELD_VALUE if sort == VALUE else FIELD_WORD
    return SIGN if sort == PUNCTUATION else WORD


@kernel
def _packed(codes: NDArray[np.uint32], start: int, end: int) -> np.uint64:
    window = np.uint64(0)
    for at in range(start, end):
        window = (window << np.uint64(16)) ^ codes[np.uint64(at)]
    return window


@kernel
def _shape(codes: NDArray[np.uint32], sorts: NDArray[np.uint8], start: int, end: int) -> np.uint64:
    """A bit for each digit and each run of letters, so that `150p` and `250ml` are alike."""
    shape = 1 << 8  # above any length range, which is a shape too
    for at in range(start, min(end, start + MAX_WORD)):
        if sorts[codes[at]] == DIGIT:
            shape = 2 * shape
        elif shape % 2 == 0:
            shape = 2 * shape + 1
    return np.uint64(shape)


@kernel
def _key(hashed: np.uint64, kind: int) -> np.uint64:
    """Never 0, which marks an empty place in a table."""
    hashed = (hashed ^ (hashed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    hashed = (hashed ^ (hashed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    hashed ^= hashed >> np.uint64(32)
    return (hashed << np.uint64(4)) | np.uint64(KINDS + kind)


@kernel
def _is_new(seen: NDArray[np.uint64], room: int, key: np.uint64) -> bool:
    """Add the key to the hash set `seen[:room]`."""
    place = ((key >> np.uint64(32)) * np.uint64(room)) >> np.uint64(32)
    while seen[place] != 0 and seen[place] != key:
        place = (place + np.uint64(1)) % np.uint64(room)
    is_new = bool(seen[place] == 0)
    seen[place] = key
    return is_new
