"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 and 1 234,5."""

import re
from functools import lru_cache
from math import isfinite

from palate.records import InvalidRecord
from palate_service.files.convention import Convention
from palate_service.files.options import ReadOptions


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’\u00a0\u202f]\d{{3}})+"
    return re.compile(rf"([-+]?)({grouped}|\d+|(?=.\d))(?:[{decimal}](\d*))?([eE][-+]?\d+)?")


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}


class Numbers:
    """Reads one file's numbers."""

    def __init__(self, options: ReadOptions) -> None:
        self._mark = Convention("--decimal-mark", tuple(_PATTERNS), options.decimal_mark)
        self.read = lru_cache(maxsize=4096)(self._read)

    def _read(self, text: str) -> float:
        if not (found := readings(text)):
            raise InvalidRecord(f"is {text!r:.60}, which is not a number")
        return self._mark.pick(text, found)


def readings(text: str) -> dict[str, float]:
    """A number's value under each decimal mark that can read it.

    >>> readings("1.234"), readings("4,5")
    ({'point': 1.234, 'comma': 1234.0}, {'comma': 4.5})
    """
    found = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text):
            sign, whole, fraction, exponent = match.groups("")
            digits = whole if whole.isdecimal() else re.sub(r"\D", "", whole)
            if isfinite(value := float(f"{sign}0{digits}.{fraction}{exponent}")):
                found[mark] = value
    return found
