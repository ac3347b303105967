"""The recommender's terms: words and word n-grams. They are hashed, and spelled out on request."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from palate.kernels.arrays import Integers
from palate.kernels.compiling import kernel
from palate.kernels.table import new_table, put_all
from palate.text.hashing import extend_hash, hash_of
from palate.text.languages import ENGLISH, flags_by_word, without_stop_words
from palate.text.normalising import lower_cased
from palate.text.tokens import DIGIT, LETTER, UNSPACED, Splitter, Tokenised, Tokens, category_of

_SPLITTER = Splitter(lambda character: LETTER if character == "_" else category_of(character))


class FoundTerms(NamedTuple):
    """The terms of some texts, end to end and with repeats: text `i` has `lengths[i]` of them."""

    keys: Integers
    lengths: Integers
    word_ranges: Integers  # (terms, 2): a term is `words[first:stop]`
    words: Tokens  # they point into `text`
    text: str

    def spelled(self, positions: Integers) -> list[str]:
        firsts, stops = self.word_ranges[positions].T
        names = self._spelled_words(firsts)
        for later in range(1, (stops - firsts).max(initial=0)):
            longer = np.flatnonzero(firsts + later < stops)
            for term, word in zip(longer, self._spelled_words(firsts[longer] + later), strict=True):
                names[term] += f" {word}"
        return names

    def _spelled_words(self, indices: Integers) -> list[str]:
        starts, ends = self.words["start"][indices].tolist(), self.words["end"][indices].tolist()
        return [self.text[start:end] for start, end in zip(starts, ends, strict=True)]


class Tokeniser:
    """Finds lower-cased words of two or more characters, less stop words, and their n-grams.

    >>> terms = Tokeniser({"the"}, ngrams=1).terms(["The Café, a 東京都"])
    >>> terms.spelled(np.arange(3))
    ['café', '東京', '京都']
    """

    def __init__(self, stop_words: Collection[str] | None, ngrams: int) -> None:
        """With None, each text loses the stop words of its own language."""
        self._ngrams = ngrams
        flags = flags_by_word() if stop_words is None else dict.fromkeys(stop_words, ENGLISH)
        words, offsets = _words(_SPLITTER.split([lower_cased(word) for word in flags]))
        values = np.array([*flags.values()], np.int32).repeat(np.diff(offsets))
        self._stop_words = new_table(len(words))
        put_all(self._stop_words, words["hash"].copy(), values)

    def terms(self, texts: Sequence[str]) -> FoundTerms:
        texts = [lower_cased(text) for text in texts]
        words, offsets = without_stop_words(*_words(_SPLITTER.split(texts)), self._stop_words)
        return FoundTerms(*_ngrams(words, offsets, self._ngrams), words, "".join(texts))


@kernel
def _words(tokenised: Tokenised) -> tuple[Tokens, Integers]:
    """The tokens that count as words, and each text's offset among them.

    In an unspaced script, a word is two neighbouring characters, or one that has no neighbour.
    """
    codes, tokens, offsets = tokenised
    words, word_offsets, count = np.empty_like(tokens), np.zeros(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        paired_until = -1
        for index in range(offsets[text], offsets[text + 1]):
            words[count] = tokens[index]
            word = words[count]
            is_word = word["category"] in (LETTER, DIGIT) and word["end"] > word["start"] + 1
            if word["category"] == UNSPACED:
                following = tokens[min(index + 1, offsets[text + 1] - 1)]
                if following["category"] == UNSPACED and following["start"] == word["end"]:
                    word["end"] = following["end"]
                    word["hash"] = hash_of(codes, word["start"], word["end"])
                is_word, paired_until = word["end"] != paired_until, word["end"]
            count += is_word
        word_offsets[text + 1] = count
    return words[:count], word_offsets


@kernel
def _ngrams(words: Tokens, offsets: Integers, longest: int) -> tuple[Integers, Integers, Integers]:
    """Every run of up to `longest` words, as the first three fields of `FoundTerms`."""
    keys, count = np.empty(len(words) * longest, np.int64), 0
    ranges, lengths = np.empty((len(keys), 2), np.int64), np.zeros(len(offsets) - 1, np.int64)
    for text in range(len(lengths)):
        for first in range(offsets[text], offsets[text + 1]):
            key = 0
            for last in range(first, min(first + longest, offsets[text + 1])):
                key = extend_hash(key, words[last]["hash"])
                keys[count], ranges[count, 0], ranges[count, 1] = key, first, last + 1
                lengths[text] += 1
                count += 1
    return keys[:count], lengths, ranges[:count]
