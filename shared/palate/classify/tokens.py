"""Cuts a batch of read messages into tokens, in one pass over their code points."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.classify import reading
from palate.kernels.compiling import kernel

# Sorts of character. A token has the sort of its first, or DIGIT if it holds one.
MARK, LETTER, DIGIT, UNSPACED, SYMBOL, PUNCTUATION, SPACE, VALUE = range(8)
NAME, STRING, RANGE = ord(reading.NAME), ord(reading.STRING), ord(reading.RANGE)

# `field` is where the name of the token's field starts, or 0 in the text.
TOKEN = np.dtype([("hash", "u8"), ("start", "u4"), ("end", "u4"), ("field", "u4"), ("sort", "u4")])

# Thai and Lao, Myanmar, Khmer, kana and ideographs. Hangul too: its words glue on many endings.
UNSPACED_SCRIPTS = [
    (0x0E00, 0x0F00),
    (0x1000, 0x10A0),
    (0x1780, 0x1800),
    (0x3000, 0xA000),
    (0xAC00, 0xD7B0),
    (0xF900, 0xFB00),
]
RARE_IDEOGRAPHS = 0x20000  # and all that follows


class Tokens(NamedTuple):
    """Message `i` has the tokens `tokens[starts[i]:starts[i + 1]]`, which point into `codes`."""

    codes: NDArray[np.uint32]
    tokens: NDArray[np.void]
    starts: NDArray[np.int64]


def tokenise(messages: Sequence[str]) -> Tokens:
    """Words, whole field values, and single symbols and characters of unspaced scripts."""
    codes = np.frombuffer("".join(messages).encode("utf-32-le"), np.uint32)
    lengths = np.fromiter(map(len, messages), np.int64, len(messages))
    tokens, starts = np.empty(len(codes), TOKEN), np.zeros(len(messages) + 1, np.int64)
    _tokenise(codes, lengths, sorts(), tokens, starts)
    return Tokens(codes, tokens[: starts[-1]], starts)


@cache
def sorts() -> NDArray[np.uint8]:
    """The sort of every code point."""
    by_category = {"M": MARK, "L": LETTER, "N": DIGIT, "P": PUNCTUATION, "Z": SPACE}
    table = np.full(0x110000, UNSPACED, np.uint8)
    categories = map(unicodedata.category, map(chr, range(RARE_IDEOGRAPHS)))
    # Unassigned code points are symbols, as most become emoji in a later Python.
    table[:RARE_IDEOGRAPHS] = [by_category.get(category[0], SYMBOL) for category in categories]
    table[:0x20] = table[0x7F:0xA0] = SPACE
    for low, high in UNSPACED_SCRIPTS:
        script = table[low:high]
        script[script == LETTER] = UNSPACED
    return table


@kernel
def _tokenise(
    codes: NDArray[np.uint32],
    lengths: NDArray[np.int64],
    sorts: NDArray[np.uint8],
    tokens: NDArray[np.void],
    starts: NDArray[np.int64],
) -> None:
    at = count = 0
    for message in range(len(lengths)):
        end, field, seed = at + lengths[message], 0, np.uint64(1)
        while at < end:
            start, code = at, codes[np.uint64(at)]
            sort = sorts[code]
            at += 1
            if code == NAME:
                field = at
                seed, at = _hash_part(codes, at, end, np.uint64(2))
                continue
            if field and (code == STRING or code == RANGE):  # noqa: SIM109
                hashed, stop = _hash_part(codes, at, end, seed + code)
                start, sort = at, VALUE
                at = stop if code == RANGE else at
            elif sort == SPACE:
                continue
            else:
                hashed, joins = _hash(seed, code), DIGIT if sort <= DIGIT else MARK
                while at < end and sorts[codes[np.uint64(at)]] <= joins:
                    code = codes[np.uint64(at)]
                    hashed, sort = _hash(hashed, code), max(sort, sorts[code])
                    at += 1
                stop = at
            token = tokens[np.uint64(count)]
            token["hash"], token["start"], token["end"] = hashed, start, stop
            token["field"], token["sort"] = field, sort
            count += 1
        starts[message + 1] = count


@kernel
def _hash_part(
    codes: NDArray[np.uint32], at: int, end: int, hashed: np.uint64
) -> tuple[np.uint64, int]:
    """The hash of a field's name or value, and where it stops."""
    while at < end and not NAME <= codes[at] <= RANGE:
        hashed = _hash(hashed, codes[at])
        at += 1
    return hashed, at


@kernel
def _hash(hashed: np.uint64, code: np.uint32) -> np.uint64:
    hashed = (hashed ^ code) * np.uint64(0x9E3779B97F4A7C15)
    return hashed ^ (hashed >> np.uint64(32))
