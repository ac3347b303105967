"""From tokens to terms: the words, pairs and the like that count once in a message."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.classify.features import (
    FIELD_VALUE,
    FIELD_WORD,
    GRAM4,
    PAIR,
    SHAPE,
    SIGN,
    WORD,
    home_of,
    is_another,
    key_of,
    next_place,
)
from palate.classify.tokens import PUNCTUATION, UNSPACED, VALUE, tokenise
from palate.kernels.compiling import kernel

# `codes[start:end]` can be shown as evidence. It is empty if it would mean nothing to a person.
SPAN = np.dtype([("start", "u4"), ("end", "u4"), ("field", "u4")])
PLACES_PER_TOKEN = 16  # in the set of a message's terms


class Terms(NamedTuple):
    """Each term has a key and a span. A row of `bounds` says where a message's terms start, where
    those of its fields start, and where they stop."""

    codes: NDArray[np.uint32]
    keys: NDArray[np.uint64]
    spans: NDArray[np.void]
    bounds: NDArray[np.uint64]


def terms_of(messages: Sequence[str]) -> Terms:
    """The terms of messages that `reading.read` gave."""
    codes, tokens, starts = tokenise(messages)
    room = 3 * len(tokens) + 2 * len(messages)
    keys, spans = np.empty(room, np.uint64), np.empty(room, SPAN)
    bounds = np.empty((len(messages), 3), np.uint64)
    seen = np.empty(PLACES_PER_TOKEN * len(tokens), np.uint64)
    count = _terms(tokens, starts, seen, keys, spans, bounds)
    return Terms(codes, keys[:count], spans[:count], bounds)


@kernel
def _terms(
    tokens: NDArray[np.void],
    starts: NDArray[np.int64],
    seen: NDArray[np.uint64],
    keys: NDArray[np.uint64],
    spans: NDArray[np.void],
    bounds: NDArray[np.uint64],
) -> int:
    count = 0

    def offer(key: np.uint64, start: int, end: int, field: int, is_new: bool) -> None:
        nonlocal count
        keys[np.uint64(count)], span = key, spans[np.uint64(count)]
        span["start"], span["end"], span["field"] = start, end, field
        count += is_new

    for message in range(len(bounds)):
        first, stop = starts[message], starts[message + 1]
        room = PLACES_PER_TOKEN * (stop - first)
        for place in range(room):
            seen[place] = 0
        last_hash = last_pair = last_of_text = np.uint64(0)
        last_start, last_sort, length = 0, PUNCTUATION, 0
        opening = count
        for _ in range(2):  # for the text's ending and length, which are known last
            offer(last_hash, 0, 0, 0, True)
        end_of_text = count
        for index in range(first, stop):
            token = tokens[np.uint64(index)]
            hashed, sort, field = token["hash"], token["sort"], token["field"]
            start, end = token["start"], token["end"]
            in_run = sort == UNSPACED and last_sort == UNSPACED
            opens_run = sort == UNSPACED and index + 1 < stop and tokens[index + 1]["sort"] == sort
            # A sign, or one character out of a run, says too little to be shown alone.
            shown = end if (sort == PUNCTUATION) | in_run | opens_run else start
            word = key_of(hashed, _word_kind(sort, field))
            offer(word, shown, end, field, _is_new(seen, room, word))

            shown = last_start if max(sort, last_sort) < PUNCTUATION else end
            pair = key_of(last_hash * np.uint64(31) + hashed, FIELD_WORD if field else PAIR)
            offer(pair, shown, end, field, sort != VALUE and _is_new(seen, room, pair))
            if in_run and not field:  # three characters do the work of a word's parts
                triple = key_of(last_pair + hashed, GRAM4)
                offer(triple, shown, end, field, _is_new(seen, room, triple))

            last_hash, last_pair, last_start, last_sort = hashed, pair, start, sort
            if sort == VALUE:
                last_hash = np.uint64(0)
            elif not field:
                last_of_text, end_of_text, length = hashed, count, length + end - start + 1
        keys[opening] = key_of(last_of_text * np.uint64(31), PAIR)
        keys[opening + 1] = key_of(np.uint64(math.frexp(float(length) ** 2)[1]), SHAPE)
        bounds[message, 0], bounds[message, 1], bounds[message, 2] = opening, end_of_text, count
    return count


@kernel
def _word_kind(sort: int, field: int) -> int:
    if field:
        return FIELD_VALUE if sort == VALUE else FIELD_WORD
    return SIGN if sort == PUNCTUATION else WORD


@kernel
def _is_new(seen: NDArray[np.uint64], room: int, key: np.uint64) -> bool:
    """Add the key to the hash set `seen[:room]`."""
    place = home_of(key, room)
    while is_another(seen[place], key):
        place = next_place(place, room)
    is_new = bool(seen[place] == 0)
    seen[place] = key
    return is_new
