"""A message as one normalised string: its text, then its fields behind control characters."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from numbers import Real

from palate.records import Fields, FieldValue
from palate.text.normalising import normalised

NAME = "\x1c"  # starts a field
STRING = "\x1d"  # starts a value that counts as a whole and word by word
RANGE = "\x1e"  # starts a value that counts only as a whole

MAX_FIELD_VALUES = 1000

_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]"
)
# Most Western text, which needs nothing but lower case.
_is_plain = re.compile("[\\0-\\x9f¡-§©«®°»¿-Þà-ÿ–—‘’“”€]*").fullmatch


def read(text: str, fields: Fields | None, limit: int) -> str:
    """Up to `limit` characters of the text and as many of the fields, with disguises removed.

    >>> read("ＦＲ\\u200beE", None, 100)
    'free'
    """
    if len(text) <= limit and NAME not in text and (text.isascii() or _is_plain(text)):
        text = text.lower()
    else:
        text = _normalised(text, limit).replace(NAME, " ")
    if not fields:
        return text
    return text + _ends("".join(islice(_field_parts(fields, limit), MAX_FIELD_VALUES)), limit)


def ranges(number: float) -> list[str]:
    """Ranges that hold the number, coarse and fine, so that near numbers share most of them.

    >>> ranges(1984)
    ['1024 to 2048', '1000 to 10000', '1000 to 2000', '1900 to 2000', '1980 to 1990']
    """
    if not 1e-300 < abs(number) < 1e300:
        return ["0" if abs(number) < 1 else "out of range"]
    digits, _, exponent = f"{abs(number):.14e}".replace(".", "").partition("e")
    decade, octave = 10.0 ** int(exponent), 2.0 ** math.frexp(number)[1]
    bounds = [(octave / 2, octave), (decade, decade * 10)]
    for place in range(3):
        width, steps = decade / 10**place, int(digits[: place + 1])
        bounds.append((steps * width, (steps + 1) * width))
    if number < 0:
        bounds = [(-high, -low) for low, high in bounds]
    return [f"{low:g} to {high:g}" for low, high in bounds]


def _field_parts(fields: Fields, limit: int) -> Iterator[str]:
    for name, values in sorted(fields.items()):
        heading = NAME + _one_line(name, limit)
        for value in values if isinstance(values, list) else [values]:
            if part := _value_part(value, limit):
                yield heading + part
                heading = ""


def _value_part(value: FieldValue, limit: int) -> str:
    if isinstance(value, str):
        line = _one_line(value, limit)
        return line and STRING + line
    if isinstance(value, bool):
        return RANGE + str(value).lower()
    if isinstance(value, float | Real):
        return RANGE + RANGE.join(ranges(value))
    if value is not None:
        raise TypeError(f"a field holds strings, numbers and booleans, not {value!r:.60}")
    return ""


def _one_line(text: str, limit: int) -> str:
    # The three markers are white space to `split`, so no value can forge a field.
    return " ".join(_normalised(text, limit).split())


def _normalised(text: str, limit: int) -> str:
    if text.isascii():
        return _ends(text, limit).lower()
    folded = normalised("NFKC", _ends(_INVISIBLE.sub("", text), limit)).casefold()
    # Turkish has a dotted and a dotless i, which do not survive a change of case.
    return _ends(folded.replace("i\u0307", "i").replace("ı", "i"), limit)


def _ends(text: str, limit: int) -> str:
    half = limit // 2
    return text if len(text) <= limit else f"{text[:half]} {text[len(text) - limit + half + 1 :]}"
