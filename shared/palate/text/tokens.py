"""Splits a batch of texts into tokens, in one pass over their code points."""

import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel
from palate.text.hashing import extend_hash

Codes = NDArray[np.uint32]  # code points
Indices = NDArray[np.uint32]

# Categories of character. UNSPACED is a letter of a script that puts no spaces between words.
UNCATEGORISED, MARK, LETTER, DIGIT, UNSPACED, SYMBOL, PUNCTUATION, SPACE = range(8)
_UNSPACED_SCRIPTS = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR",
)  # fmt: skip

# A token is `codes[start:end]`, and has the category of its first character.
TOKEN = np.dtype([("hash", "i8"), ("start", "u4"), ("end", "u4"), ("category", "u1")], align=True)
Tokens = NDArray[np.void]


class Tokenised(NamedTuple):
    codes: Codes  # the texts, end to end
    tokens: Tokens
    offsets: Indices  # text `i` has `tokens[offsets[i]:offsets[i + 1]]`


def category_of(character: str) -> int:
    name, general = unicodedata.name(character, ""), unicodedata.category(character)
    if general in ("Mn", "Mc") and not name.startswith("VARIATION"):
        return MARK
    if character.isalpha():
        return UNSPACED if name.startswith(_UNSPACED_SCRIPTS) else LETTER
    if character.isalnum():
        return DIGIT
    if general == "Cc" or general.startswith("Z"):
        return SPACE
    return PUNCTUATION if general.startswith("P") else SYMBOL


class Splitter:
    """A token is a run of letters and digits, or any other single character but a space.
    Combining marks belong to the character before them. Each character is hashed as its
    `prototype`, which by default is itself."""

    def __init__(
        self, category_of: Callable[[str], int], prototype: Callable[[str], str] = str
    ) -> None:
        self._category_of, self._prototype = category_of, prototype
        # By code point. Filled in as characters turn up, as all of Unicode would take a second.
        self.categories = np.zeros(sys.maxunicode + 1, np.uint8)
        self.prototypes = np.zeros(sys.maxunicode + 1, np.uint32)
        self._describe(range(128))

    def split(self, texts: Sequence[str]) -> Tokenised:
        text = "".join(texts)
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        if not text.isascii():
            others = codes[codes >= 128]
            self._describe(set(others[self.categories[others] == UNCATEGORISED].tolist()))
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        return Tokenised(codes, *_split(codes, lengths, self.categories, self.prototypes))

    def _describe(self, codes: Iterable[int]) -> None:
        for code in codes:
            self.prototypes[code] = ord(self._prototype(chr(code)))
            self.categories[code] = self._category_of(chr(code))


@kernel
def _split(
    codes: Codes, lengths: NDArray[np.int64], categories: NDArray[np.uint8], prototypes: Codes
) -> tuple[Tokens, Indices]:
    """The tokens of texts with these lengths, and their offsets, of shape (texts + 1,)."""
    tokens, offsets = np.empty(len(codes), TOKEN), np.zeros(len(lengths) + 1, np.uint32)
    position = count = 0
    for text, length in enumerate(lengths):
        text_end = position + length
        while position < text_end:
            start, category = position, categories[codes[position]]
            position += 1
            if category in (SPACE, MARK):
                continue
            hashed, is_word = extend_hash(0, prototypes[codes[start]]), LETTER <= category <= DIGIT
            last_joined = DIGIT if is_word else MARK  # the categories up to this one join it
            while position < text_end and categories[codes[position]] <= last_joined:
                hashed = extend_hash(hashed, prototypes[codes[position]])
                position += 1
            token = tokens[count]
            token["hash"], token["category"] = hashed, category
            token["start"], token["end"] = start, position
            count += 1
        offsets[text + 1] = count
    return tokens[:count], offsets
