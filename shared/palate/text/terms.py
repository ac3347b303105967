"""From texts to terms. Terms are found and hashed in bulk, and spelled out only when asked."""

import re
import sys
import unicodedata
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel
from palate.kernels.table import ABSENT, Table, look_up, new_table, set_of
from palate.text.normalising import normalised

Integers = NDArray[np.int64]
Codes = NDArray[np.uint32]  # a text's code points

UNSEEN, GAP, LETTER, UNSPACED, MARK = range(5)
# What each character is, filled in as characters turn up: all of Unicode would slow every start.
_KINDS = np.full(sys.maxunicode + 1, UNSEEN, np.uint8)
_UNSPACED_SCRIPTS = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR",
)  # fmt: skip
_OTHER_WIDTHS = re.compile("[\uff00-\uffef]+")
_SPACE, _NEWLINE = b" \n"
_MULTIPLIER = -0x61C8864680B583EB  # odd, and 2**64 over the golden ratio


class FoundTerms(NamedTuple):
    """The terms of some texts, end to end and with repeats: text `i` has `lengths[i]` of them."""

    keys: Integers
    lengths: Integers
    word_ranges: Integers  # each term's first word, and the word after its last
    word_spans: Integers  # each word's start and end in `codes`
    codes: Codes

    def spelled(self, positions: Integers) -> list[str]:
        lines = _spell(self.codes, self.word_spans, self.word_ranges[positions])
        return lines.tobytes().decode("utf-32-le").splitlines()


class Tokeniser:
    """Finds lower-cased words of two or more characters, less stop words, and runs of them.

    >>> terms = Tokeniser({"the"}, ngrams=1).terms(["The Café, a 東京都"])
    >>> terms.spelled(np.arange(3))
    ['café', '東京', '京都']
    """

    def __init__(self, stop_words: Collection[str], ngrams: int) -> None:
        self._ngrams = ngrams
        _, keys = _words_of(_codes_of(" ".join(map(_folded, stop_words))), new_table())
        self._stop_words = set_of(keys)

    def terms(self, texts: Sequence[str]) -> FoundTerms:
        folded = [_folded(text) for text in texts]
        codes = _codes_of(" ".join(folded))
        spans, word_keys = _words_of(codes, self._stop_words)
        text_ends = np.array([len(text) + 1 for text in folded], np.int64).cumsum()
        word_ends = spans[:, 0].searchsorted(text_ends)
        keys = np.empty(len(spans) * self._ngrams, np.int64)
        ranges, lengths = np.empty((len(keys), 2), np.int64), np.zeros(len(texts), np.int64)
        count = _find_runs(word_keys, word_ends, self._ngrams, keys, ranges, lengths)
        return FoundTerms(keys[:count], lengths, ranges[:count], spans, codes)


def _folded(text: str) -> str:
    if not text.isascii():
        # NFKC throughout would glue signs to words, making "Palate™" into "palatetm".
        text = _OTHER_WIDTHS.sub(lambda run: normalised("NFKC", run[0]), text)
        text = normalised("NFC", text)
    return text.lower()


def _codes_of(text: str) -> Codes:
    return np.frombuffer(f"{text} ".encode("utf-32-le", "surrogatepass"), "<u4")


def _words_of(codes: Codes, stop_words: Table) -> tuple[Integers, Integers]:
    kinds = _KINDS.take(codes)
    if not kinds.all():
        for code in np.unique(codes[kinds == UNSEEN]).tolist():
            _KINDS[code] = _kind_of(chr(code))
        kinds = _KINDS.take(codes)
    spans, keys = np.empty((len(codes), 2), np.int64), np.empty(len(codes), np.int64)
    count = _find_words(codes, kinds, stop_words, spans, keys)
    return spans[:count], keys[:count]


def _kind_of(character: str) -> int:
    name = unicodedata.name(character, "")
    if unicodedata.category(character) in ("Mn", "Mc") and not name.startswith("VARIATION"):
        return MARK
    if character.isalpha() and name.startswith(_UNSPACED_SCRIPTS):
        return UNSPACED
    return LETTER if character.isalnum() or character == "_" else GAP


@kernel
def _find_words(
    codes: Codes,
    kinds: NDArray[np.uint8],
    stop_words: Table,
    spans: Integers,
    keys: Integers,
) -> int:
    """A mark belongs to the character before it. The text ends with a gap."""
    count = position = paired_until = 0
    while position < len(codes):
        start, kind = position, kinds[position]
        position += 1
        if kind in (GAP, MARK):
            continue
        while kinds[position] == MARK or kinds[position] == kind == LETTER:
            position += 1
        end = position
        if kind == UNSPACED and kinds[end] == UNSPACED:
            end += 1
            while kinds[end] == MARK:
                end += 1
            paired_until = end
        elif end == paired_until or (kind == LETTER and end - start < 2):
            continue
        key = 0
        for place in range(start, end):
            key = _mixed(key, np.int64(codes[place]))
        if look_up(stop_words, key) == ABSENT:
            spans[count, 0], spans[count, 1], keys[count] = start, end, key
            count += 1
    return count


@kernel
def _find_runs(
    words: Integers,
    ends: Integers,
    longest: int,
    keys: Integers,
    ranges: Integers,
    lengths: Integers,
) -> int:
    count = first = 0
    for text in range(len(ends)):
        while first < ends[text]:
            key = 0
            for last in range(first, min(first + longest, ends[text])):
                key = _mixed(key, words[last])
                keys[count], ranges[count, 0], ranges[count, 1] = key, first, last + 1
                lengths[text] += 1
                count += 1
            first += 1
    return count


@kernel
def _spell(codes: Codes, spans: Integers, ranges: Integers) -> Codes:
    """A line for each range of words, with spaces between them."""
    size = used = 0
    for term in range(len(ranges)):
        for word in range(ranges[term, 0], ranges[term, 1]):
            size += spans[word, 1] - spans[word, 0] + 1
    lines = np.empty(size, np.uint32)
    for term in range(len(ranges)):
        for word in range(ranges[term, 0], ranges[term, 1]):
            for place in range(spans[word, 0], spans[word, 1]):
                lines[used] = codes[place]
                used += 1
            lines[used] = _SPACE if word + 1 < ranges[term, 1] else _NEWLINE
            used += 1
    return lines


@kernel
def _mixed(key: int, value: int | np.int64) -> int:
    product = (key * 31 ^ value) * _MULTIPLIER
    return product ^ ((product >> 32) & 0xFFFFFFFF)  # type: ignore[return-value]
