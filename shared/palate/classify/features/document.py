"""A document is a message as one normalised string. Models store and count documents.

The text comes first. Each field follows as its name and its values, each behind a separator.
"""

import math
from collections.abc import Iterator
from itertools import islice
from numbers import Real

from palate.records import Fields, FieldValue
from palate.text.normalising import case_folded, truncated

FIELD_NAME = "\x1c"
TEXT_VALUE = "\x1d"  # counts as a whole, and word by word
ATOMIC_VALUE = "\x1e"  # counts only as a whole
_WITHOUT_SEPARATORS = str.maketrans(FIELD_NAME + TEXT_VALUE + ATOMIC_VALUE, "   ")

MAX_FIELD_VALUES = 1000


def document_of(text: str, fields: Fields | None, limit: int) -> str:
    """Up to `limit` characters of the text, and as many of the fields."""
    text = case_folded(text, limit)
    if FIELD_NAME in text or TEXT_VALUE in text or ATOMIC_VALUE in text:
        text = text.translate(_WITHOUT_SEPARATORS)
    if not fields:
        return text
    return text + truncated("".join(islice(_encoded(fields, limit), MAX_FIELD_VALUES)), limit)


def ranges(number: float) -> list[str]:
    """Ranges that hold the number, coarse and fine, so that near numbers share most of them.

    >>> ranges(1984)
    ['1024 to 2048', '1000 to 10000', '1000 to 2000', '1900 to 2000', '1980 to 1990']
    """
    if not 1e-300 < abs(number) < 1e300:
        return ["0" if abs(number) < 1 else "out of range"]
    digits, _, exponent = f"{abs(number):.14e}".replace(".", "").partition("e")
    power_of_ten, power_of_two = 10.0 ** int(exponent), 2.0 ** math.frexp(number)[1]
    bounds = [(power_of_two / 2, power_of_two), (power_of_ten, power_of_ten * 10)]
    for place in range(3):
        width, leading_digits = power_of_ten / 10**place, int(digits[: place + 1])
        bounds.append((leading_digits * width, (leading_digits + 1) * width))
    if number < 0:
        bounds = [(-high, -low) for low, high in bounds]
    return [f"{low:g} to {high:g}" for low, high in bounds]


def _encoded(fields: Fields, limit: int) -> Iterator[str]:
    """A string for each value. The first of a field starts with the field's name."""
    for name, values in sorted(fields.items()):
        heading = FIELD_NAME + _one_line(name, limit)
        for value in values if isinstance(values, list) else [values]:
            if encoded := _encoded_value(value, limit):
                yield heading + encoded
                heading = ""


def _encoded_value(value: FieldValue, limit: int) -> str:
    if isinstance(value, str):
        line = _one_line(value, limit)
        return line and TEXT_VALUE + line
    if isinstance(value, bool):
        return ATOMIC_VALUE + str(value).lower()
    if isinstance(value, float | Real):
        return ATOMIC_VALUE + ATOMIC_VALUE.join(ranges(value))
    if value is not None:
        raise TypeError(f"a field holds strings, numbers and booleans, not {value!r:.60}")
    return ""


def _one_line(text: str, limit: int) -> str:
    # The separators are white space to `split`, so nothing can forge a field.
    return " ".join(case_folded(text, limit).split())
