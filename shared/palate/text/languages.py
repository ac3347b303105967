"""Removes the stop words of each text's own language, which those words themselves reveal."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from stop_words import get_stop_words

from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.table import Table, look_up
from palate.text.stop_words import BUILT_IN
from palate.text.tokens import Tokens

# Bit i of a word's flags is set if it is a stop word of language i.
LANGUAGES = "en pt es fr de it nl sv da nb fi pl cs ro hu tr ru uk".split()  # noqa: SIM905
COUNT = len(LANGUAGES)
ENGLISH, MARKER, AMBIGUOUS = 1, 1 << COUNT, 2 << COUNT
# Many stop words are also English words, so a language needs a lead of this many over English.
MIN_LEAD = 2
# These are not English words, so one is enough. Neither is any word with a letter outside ASCII.
MARKERS = """
    de da das dos em um uma para com por el los las una del con et les des du une pour avec
    der dem ein eine und mit im zum zur vom von di il della een het voor och
""".split()  # noqa: SIM905
# These are so usual in English that they say nothing.
ENGLISH_WORDS = "car care come die door face hat man men one plus pro son war".split()  # noqa: SIM905


@cache
def flags_by_word() -> dict[str, int]:
    """Each stop word's languages, and whether it is a MARKER or AMBIGUOUS."""
    flags = dict.fromkeys(BUILT_IN["english"], ENGLISH)
    for index, language in enumerate(LANGUAGES[1:], 1):
        for word in filter(str.isalpha, get_stop_words(language)):
            is_marker = word in MARKERS or not word.isascii()
            flags[word] = flags.get(word, 0) | 1 << index | is_marker * MARKER
    return flags | {word: flags.get(word, 0) | AMBIGUOUS for word in ENGLISH_WORDS}


@kernel
def without_stop_words(
    words: Tokens, offsets: NDArray[np.int64], flags: Table
) -> tuple[Tokens, NDArray[np.int64]]:
    """The words that are stop words neither of English nor of their text's language.

    Text `i` is `words[offsets[i]:offsets[i + 1]]`. `flags` is keyed by a word's hash.
    """
    kept, kept_offsets, count = np.empty_like(words), np.zeros_like(offsets), 0
    found, leads = np.empty(len(words), np.int64), np.empty(COUNT, np.int64)
    for text in range(len(offsets) - 1):
        leads[:] = 0
        for at in range(offsets[text], offsets[text + 1]):
            found[at] = max(0, look_up(flags, words[at]["hash"]))
            if found[at] and not found[at] & AMBIGUOUS:
                _vote(found[at], leads)
        removed = ENGLISH | (leads.max() >= MIN_LEAD) << leads.argmax()
        for at in range(offsets[text], offsets[text + 1]):
            kept[count] = words[at]
            count += not found[at] & removed
        kept_offsets[text + 1] = count
    return kept[:count], kept_offsets


@kernel_helper
def _vote(flags: int, leads: NDArray[np.int64]) -> None:
    """Add one word's evidence to each language's lead over English."""
    weight = MIN_LEAD if flags & MARKER else 1
    for language in range(len(leads)):
        leads[language] += weight * (flags >> language & 1) - (flags & ENGLISH)
