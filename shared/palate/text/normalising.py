"""Unicode normalisation: light for the recommender, and thorough for the tagger."""

import re
import unicodedata
from typing import Literal

# A piece is 200 characters, plus up to 200 more to reach ASCII or an ideograph. Neither combines
# with the character before it, so it is safe to split there.
_PIECE = re.compile(".{1,200}[^\0-\x7f\u3000-\u3002\u4e00-\u9fff]{0,200}", re.DOTALL)
_FULL_OR_HALF_WIDTH = re.compile("[\uff00-\uffef]+")
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]"
)
# Accents that are left over once NFKC has composed what it can, as in s̶t̶r̶u̶c̶k̶ text.
_LOOSE_ACCENTS = re.compile("[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff]")
# Greek capitals that look like one Latin letter, while their lower case looks like another.
_GREEK_CAPITALS = str.maketrans("ΗΜΝΥ", "HMNY")
_GREEK_CAPITAL, _LATIN_LETTER, _WORD = map(re.compile, ("[ΗΜΝΥ]", "[A-Za-z]", r"\w+"))
_NEEDS_ONLY_LOWER_CASE = re.compile("[\\0-\\x9f¡-§©«®°»¿-Þà-ÿ–—‘’“”€]*")  # most Western text


def normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    """`unicodedata.normalize` piece by piece, as it is quadratic in a run of combining marks."""
    return "".join([unicodedata.normalize(form, piece) for piece in _PIECE.findall(text)])


def lower_cased(text: str) -> str:
    """In lower case and NFC, at the usual width. NFKC would turn "Palate™" into "palatetm"."""
    if not text.isascii():
        text = _FULL_OR_HALF_WIDTH.sub(lambda run: normalised("NFKC", run[0]), text)
        text = normalised("NFC", text)
    return text.lower()


def case_folded(text: str, limit: int) -> str:
    """Case-folded, in NFKC and without invisible characters or loose accents, cut by `truncated`.

    >>> case_folded("ＦＲ\\u200beE", 100)
    'free'
    """
    if len(text) <= limit and (text.isascii() or _NEEDS_ONLY_LOWER_CASE.fullmatch(text)):
        return text.lower()
    if text.isascii():
        return truncated(text, limit).lower()
    # Invisible padding goes before the cut, or it could push the real text out.
    text = normalised("NFKC", truncated(_INVISIBLE.sub("", text), limit))
    text = _LOOSE_ACCENTS.sub("", _with_latin_capitals(text).casefold())
    # Turkish has a dotted and a dotless i, which do not survive a change of case.
    return truncated(text.replace("ı", "i"), limit)


def _with_latin_capitals(text: str) -> str:
    """Replace Greek capitals in words that also have Latin letters. Call it before lower-casing."""

    def replaced(word: re.Match[str]) -> str:
        return word[0].translate(_GREEK_CAPITALS) if _LATIN_LETTER.search(word[0]) else word[0]

    return _WORD.sub(replaced, text) if _GREEK_CAPITAL.search(text) else text


def truncated(text: str, limit: int) -> str:
    """The text, or if it is longer than `limit`, its two ends with a space between them."""
    half = limit // 2
    return text if len(text) <= limit else f"{text[:half]} {text[len(text) - limit + half + 1 :]}"
