"""Numbers and times as people write them, such as 1.234,5 and 3/14/24 2:00 pm."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from math import isfinite

from palate.records import InvalidRecord
from palate.times import DAY_SECONDS, MILLISECONDS_FROM, epoch_seconds
from palate_service.errors import UserError
from palate_service.files.options import ReadOptions

_NUMBER = (  # sign, whole part, fraction and exponent
    r"([-+]?)([1-9]\d{0,2}(?:[%s '’\u00a0\u202f]\d{3})+(?![eE])|\d+|(?=.\d))"
    r"(?:[%s](\d*))?([eE][-+]?\d+)?"
)
_MARKS = {"point": re.compile(_NUMBER % (",", ".")), "comma": re.compile(_NUMBER % (".", ","))}
_ORDERS = ("dmy", "mdy", "ymd")
_EXCEL_DAYS_TO_1970 = 25_569
# Epoch times since the 1970s, by size. Between these ranges lie 45352, 20240301 and their like.
_EPOCH_UNITS = ((1e8, 1e10, 1), (3e11, 1e13, 1e3), (3e14, 1e16, 1e6), (3e17, 1e19, 1e9))
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+\d+")
_WEEKDAY = re.compile(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_DATE_PART = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\s,./-]+)")
_CLOCK = re.compile(
    r"(?i)[\sT](\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*+(?:([ap])\.?m\.?)?"
    r"\s*(?:Z|UTC|GMT)?(?:([-+])(\d\d?):?(\d\d)?)?$"
)


def readings(text: str) -> dict[str, float]:
    """A number's value under each decimal mark that can read it.

    >>> readings("1.234"), readings("4,5")
    ({'point': 1.234, 'comma': 1234.0}, {'comma': 4.5})
    """
    found = {}
    for mark, pattern in _MARKS.items():
        if match := pattern.fullmatch(text):
            sign, whole, fraction, exponent = match.groups("")
            digits = whole if whole.isdecimal() else re.sub(r"\D", "", whole)
            if isfinite(value := float(f"{sign}0{digits}.{fraction}{exponent}")):
                found[mark] = value
    return found


class Notation:
    """Reads one file's numbers, and its times as epoch seconds. A time with no zone is UTC.

    One decimal mark and one date order hold for the whole file. Each is settled by its flag, or by
    values that can be read in only one way, and is never guessed.
    """

    def __init__(self, options: ReadOptions, mark: str | None) -> None:
        self._format = options.date_format
        self._given = {"--decimal-mark": mark, "--date-order": options.date_order}
        self._possible = {"--decimal-mark": [*_MARKS], "--date-order": [*_ORDERS]}
        self._possible |= {flag: [choice] for flag, choice in self._given.items() if choice}
        self._midnight = lru_cache(maxsize=4096)(self._date)
        if self._format and self._format not in ("epoch", "excel") and "%" not in self._format:
            raise UserError("--date-format must be epoch, excel or a pattern such as %d.%m.%Y")

    def number(self, text: str) -> float:
        if not (found := readings(text)):
            raise InvalidRecord(f"is {text!r:.60}, which is not a number")
        return self._pick("--decimal-mark", text, found)

    def time(self, text: str) -> float:
        try:
            if self._format:
                return self._formatted(text, self._format)
            if text.isdecimal():
                return _epoch(text, float(text))
            if text[4:5] == text[7:8] == "-":
                with suppress(ValueError):
                    return epoch_seconds(text)
            if clock := _CLOCK.search(text):
                return self._midnight(text[: clock.start()]) + _since_midnight(*clock.groups(""))
            return _epoch(text, self._unrounded(text)) if readings(text) else self._midnight(text)
        except InvalidRecord:
            raise
        except (ValueError, OverflowError, re.error):
            hint = "correct it, or describe it with --date-format"
            problem = f"is {text!r:.60}, which cannot be read as a time: {hint}"
            raise InvalidRecord(problem) from None

    def _formatted(self, text: str, pattern: str) -> float:
        if pattern == "epoch":
            return epoch_seconds(self._unrounded(text))
        if pattern == "excel":
            seconds = round((self._unrounded(text) - _EXCEL_DAYS_TO_1970) * DAY_SECONDS, 3)
        else:
            moment = datetime.strptime(text, pattern)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if seconds >= MILLISECONDS_FROM:
            raise OverflowError
        return seconds

    def _unrounded(self, text: str) -> float:
        if _ROUNDED.fullmatch(text):
            raise InvalidRecord(f"is {text!r}, rounded by a spreadsheet: export it again as text")
        return self.number(text)

    def _date(self, text: str) -> float:
        parts = [digits or word[:3] for digits, word in _DATE_PART.findall(_WEEKDAY.sub("", text))]
        dates = {}
        for order in _ORDERS:
            part = dict(zip(order, parts, strict=True))
            month, year = "m" if part["m"].isdecimal() else "b", "Y" if part["y"][3:] else "y"
            with suppress(ValueError):
                date = datetime.strptime("{d} {m} {y}".format(**part), f"%d %{month} %{year}")
                dates[order] = date.replace(tzinfo=UTC).timestamp()
        if not dates:
            raise ValueError
        if len(parts[0]) == 4 or not all(map(str.isdecimal, parts)):
            # A leading year or a month's name gives the order, whatever other rows do.
            return next(iter(dates.values()))
        return self._pick("--date-order", text, dates)

    def _pick(self, flag: str, text: str, readings: dict[str, float]) -> float:
        """The value of `text`, given what it means under each of a flag's choices that fits it."""
        fitting = [choice for choice in self._possible[flag] if choice in readings]
        self._possible[flag] = fitting or self._possible[flag]
        if len({readings[choice] for choice in fitting}) == 1:
            return readings[fitting[0]]
        if given := self._given[flag]:
            raise InvalidRecord(f"is {text!r:.60}, which does not fit {flag} {given}")
        flags = " or ".join(f"{flag} {x}" for x in fitting or [*self._possible[flag], *readings])
        problem = "ambiguous:" if fitting else "not written like other rows' values: correct it, or"
        raise UserError(f"{text!r:.60} is {problem} pass {flags}")


def _epoch(text: str, number: float) -> float:
    for low, high, per_second in _EPOCH_UNITS:
        if low <= number < high:
            return number / per_second
    raise UserError(
        f"{text!r:.60} is an unlikely epoch time: pass --date-format epoch if it is one, "
        "excel if it is a spreadsheet's day number, or a pattern such as %Y%m%d"
    )


def _since_midnight(hour: str, rest: str, half: str, sign: str, hours: str, minutes: str) -> float:
    """Respelled as ISO 8601, whose parser then checks the ranges."""
    if half and int(hour) <= 12:
        hour = str(int(hour) % 12 + (12 if half in "pP" else 0))
    return epoch_seconds(f"1970-01-01T{hour:0>2}{rest}{sign or '+'}{hours:0>2}:{minutes:0>2}")
