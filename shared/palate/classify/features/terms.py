"""Terms: the features that come straight from tokens. Each counts once in a document.

They are words, punctuation marks, pairs of neighbouring tokens, field values, the shapes of
words with digits, and the text's length.
"""

import math
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.classify.features import document
from palate.classify.features.keys import Keys, Kind, key_of, kind_of
from palate.classify.features.obfuscation import (
    join_spelled_out,
    may_have_digits,
    read_digits_as_letters,
)
from palate.kernels.compiling import kernel, kernel_helper
from palate.text.confusables import prototype
from palate.text.hashing import extend_hash, hash_of
from palate.text.tokens import (
    DIGIT,
    LETTER,
    PUNCTUATION,
    SPACE,
    SYMBOL,
    UNSPACED,
    Codes,
    Indices,
    Splitter,
    Tokenised,
    Tokens,
    category_of,
)

# How many characters of a word give a shape and subwords. Beyond lies base64 and the like.
MAX_WORD = 32
SEPARATOR = SPACE + 1  # one more category of character
_SEPARATORS = document.FIELD_NAME + document.TEXT_VALUE + document.ATOMIC_VALUE
FIELD_NAME, TEXT_VALUE, ATOMIC_VALUE = map(ord, _SEPARATORS)

# As evidence, a term is `codes[start:end]`, which is empty if it would mean nothing to a person.
# `field` is where the name of its field starts, or 0 if it is in the text.
SPAN = np.dtype([("start", "u4"), ("end", "u4"), ("field", "u4")])
Spans = NDArray[np.void]
# The keys and spans being written, and a hash set, with linear probing, of the document's keys.
Output = tuple[Keys, Spans, Keys]
_EMPTY = -1  # a free slot of that set; no key is negative


class Terms(NamedTuple):
    """The terms of a batch of documents. A document has two sections: its text and its fields."""

    codes: NDArray[np.uint32]  # the documents, end to end
    categories: NDArray[np.uint8]  # by code point
    skeleton: Codes  # what each of `codes` is read as
    keys: Keys  # (terms,)
    spans: Spans  # (terms,)
    bounds: Indices  # (documents, 3): section `s` of `d` is from `[d, s]` to `[d, s + 1]`


def _category_of(character: str) -> int:
    if character in _SEPARATORS:
        return SEPARATOR
    # Korean has spaces, but its words take so many endings that characters make better features.
    is_korean = unicodedata.name(character, "").startswith("HANGUL SYLLABLE")
    category = UNSPACED if is_korean else category_of(character)
    return LETTER if category == SYMBOL and prototype(character) != character else category


SPLITTER = Splitter(_category_of, prototype)


def terms_of(documents: Sequence[str]) -> Terms:
    tokenised, categories = SPLITTER.split(documents), SPLITTER.categories
    return Terms(tokenised.codes, categories, *_terms(tokenised, categories, SPLITTER.prototypes))


@kernel
def _terms(
    tokenised: Tokenised, categories: NDArray[np.uint8], prototypes: Codes
) -> tuple[Codes, Keys, Spans, Indices]:
    """The skeleton, keys, spans and bounds of `Terms`."""
    codes, tokens, offsets = tokenised
    skeleton = np.empty(len(codes), np.uint32)
    for position in range(len(codes)):
        skeleton[position] = prototypes[codes[position]]
    most, count = 4 * len(tokens) + 2 * len(offsets), 0
    keys, spans = np.empty(most, np.int64), np.empty(most, SPAN)
    bounds, slots = np.empty((len(offsets) - 1, 3), np.uint32), np.empty(8 * most, np.int64)
    for number in range(len(bounds)):
        own = tokens[offsets[number] : offsets[number + 1]]
        with_digits = len(own) > 0 and may_have_digits(codes[own[0]["start"] : own[-1]["end"]])
        if with_digits:
            read_digits_as_letters(own, skeleton)
        own = own[: join_spelled_out(own, skeleton)]
        seen = slots[: 16 * (len(own) + 1)]
        seen.fill(_EMPTY)
        output, text = (keys, spans, seen), own[: _next_separator(own, 0)]

        bounds[number, 0] = count
        count = _add_words(output, count, text, 0, 0)
        if with_digits:
            count = _add_shapes(output, bounds[number, 0], count, codes, categories)
        last = extend_hash(0, text[-1]["hash"]) if len(text) else 0
        count = _add(output, count, Kind.PAIR, extend_hash(last, 0), 0, 0, 0)  # paired with the end
        count = _add(output, count, Kind.SHAPE, extend_hash(0, _length_bucket(text)), 0, 0, 0)

        bounds[number, 1] = count
        separator, field, field_hash = len(text), 0, 0
        while separator < len(own):
            stop = _next_separator(own, separator + 1)
            start, end = own[separator]["start"] + 1, own[stop - 1]["end"]
            code, hashed = codes[start - 1], hash_of(codes, start - 1, end)
            if code == FIELD_NAME:
                field, field_hash = start, hashed
            else:
                hashed = extend_hash(field_hash, hashed)
                count = _add(output, count, Kind.FIELD_VALUE, hashed, start, end, field)
            if code == TEXT_VALUE:
                count = _add_words(output, count, own[separator + 1 : stop], field, field_hash)
            separator = stop
        bounds[number, 2] = count
    return skeleton, keys[:count], spans[:count], bounds


@kernel_helper
def _add_words(output: Output, count: int, tokens: Tokens, field: int, field_hash: int) -> int:
    """Add the tokens of the text or of one value, and their pairs. Returns the new count."""
    last_hash, last_pair, last_start, last_category = 0, 0, 0, PUNCTUATION
    for index in range(len(tokens)):
        token = tokens[index]
        start, end, category = token["start"], token["end"], token["category"]
        hashed = extend_hash(field_hash, token["hash"])
        next_category = tokens[index + 1]["category"] if index + 1 < len(tokens) else SPACE
        # Punctuation, or one character out of an unspaced run, says too little to be evidence.
        is_punctuation = category == PUNCTUATION
        in_run = category == UNSPACED and UNSPACED in (last_category, next_category)
        kind = Kind.FIELD_WORD if field else Kind.PUNCTUATION if is_punctuation else Kind.WORD
        span_start = end if is_punctuation | in_run else start
        count = _add(output, count, kind, hashed, span_start, end, field)

        pair, kind = extend_hash(last_hash, hashed), Kind.FIELD_WORD if field else Kind.PAIR
        span_start = end if is_punctuation | (last_category == PUNCTUATION) else last_start
        if index or not field:  # the text's first token is paired with the start
            count = _add(output, count, kind, pair, span_start, end, field)
        if category == last_category == UNSPACED and not field:  # triples stand in for subwords
            triple = extend_hash(last_pair, hashed)
            count = _add(output, count, Kind.GRAM4, triple, span_start, end, field)
        last_hash, last_pair, last_start, last_category = hashed, pair, start, category
    return count


@kernel_helper
def _add(
    output: Output, count: int, kind: int, hashed: int, start: int, end: int, field: int
) -> int:
    """Write a term at `count`. Returns `count + 1`, or `count` if the document already has it."""
    keys, spans, seen = output
    key = key_of(kind, hashed)
    slot = ((key & 0xFFFFFFFF) * len(seen)) >> 32
    while seen[slot] != _EMPTY and seen[slot] != key:
        slot = slot + 1 if slot + 1 < len(seen) else 0
    is_new, seen[slot] = seen[slot] == _EMPTY, key
    keys[count], span = key, spans[count]
    span["start"], span["end"], span["field"] = start, end, field
    return count + int(is_new)


@kernel_helper
def _add_shapes(
    output: Output, first: int, count: int, codes: Codes, categories: NDArray[np.uint8]
) -> int:
    """Add a shape for each word with digits, from the term `first` on. Returns the new count."""
    keys, spans, _ = output
    for term in range(first, count):
        if kind_of(keys[term]) != Kind.WORD:
            continue
        shape = _digit_shape(codes, categories, spans[term]["start"], spans[term]["end"])
        if shape:
            keys[count], span = key_of(Kind.SHAPE, extend_hash(0, shape)), spans[count]
            span["start"], span["end"], span["field"] = 0, 0, 0
            count += 1
    return count


@kernel_helper
def _digit_shape(codes: Codes, categories: NDArray[np.uint8], start: int, end: int) -> int:
    """A 0 bit for each digit and a 1 for each run of letters, so that `150p` is like `250ml`.
    A word with no digit gives 0."""
    shape, has_digit = 1 << 8, False  # above the buckets of length, which are shapes too
    for position in range(start, min(end, start + MAX_WORD)):
        category = categories[codes[position]]
        if category == DIGIT:
            shape, has_digit = 2 * shape, True
        elif category == LETTER and shape % 2 == 0:
            shape = 2 * shape + 1
    return shape if has_digit else 0


@kernel_helper
def _next_separator(tokens: Tokens, index: int) -> int:
    """The index of the first separator from this one on, or `len(tokens)`."""
    while index < len(tokens) and tokens[index]["category"] != SEPARATOR:
        index += 1
    return index


@kernel_helper
def _length_bucket(tokens: Tokens) -> int:
    """Two buckets for each doubling of the tokens' length, with one space after each token."""
    length = 0
    for token in tokens:
        length += token["end"] - token["start"] + 1
    return math.frexp(float(length) ** 2)[1]
