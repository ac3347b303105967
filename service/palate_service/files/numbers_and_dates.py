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
_BY_DECIMAL_MARK = {
    "point": re.compile(_NUMBER % (",", ".")),
    "comma": re.compile(_NUMBER % (".", ",")),
}

_EXCEL_DAYS_TO_1970 = 25_569
_ORDERS = ("dmy", "mdy", "ymd")
# Epoch times since the 1970s, by size. Between these ranges lie 45352, 20240301 and their like.
_EPOCH_UNITS = ((1e8, 1e10, 1), (3e11, 1e13, 1e3), (3e14, 1e16, 1e6), (3e17, 1e19, 1e9))
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+\d+")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_DATE_PART = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\s,./-]+)")
_CLOCK = re.compile(
    r"[\sT](\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*+(?:([ap])\.?m\.?)?"
    r"\s*(?:Z|UTC|GMT)?(?:([-+])(\d\d?):?(\d\d)?)?$",
    re.IGNORECASE,
)


class Convention:
    """One choice that holds for a whole file, such as its decimal mark.

    It is settled by a flag, or by values that can be read in only one way. It never guesses.
    """

    def __init__(self, flag: str, choices: tuple[str, ...], given: str | None) -> None:
        self._flag = flag
        self._given = given
        self._possible = [given] if given else list(choices)

    def pick(self, text: str, readings: dict[str, float]) -> float:
        """The value of `text`, given what it means under each choice that can read it."""
        fitting = [choice for choice in self._possible if choice in readings]
        if not fitting and self._given:
            raise InvalidRecord(f"is {text!r:.60}, which does not fit {self._flag} {self._given}")
        if not fitting:
            raise UserError(
                f"{text!r:.60} is not written like the values in other rows: "
                f"correct it, or pass {self._flags([*self._possible, *readings])}"
            )
        self._possible = fitting
        if len(fitting) > 1 and len({readings[choice] for choice in fitting}) > 1:
            raise UserError(f"{text!r:.60} is ambiguous: pass {self._flags(fitting)}")
        return readings[fitting[0]]

    def _flags(self, choices: list[str]) -> str:
        return " or ".join(f"{self._flag} {choice}" for choice in choices)


class Numbers:
    """Reads one file's numbers."""

    def __init__(self, mark: str | None) -> None:
        self._mark = Convention("--decimal-mark", tuple(_BY_DECIMAL_MARK), mark)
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
    for mark, pattern in _BY_DECIMAL_MARK.items():
        if match := pattern.fullmatch(text):
            sign, whole, fraction, exponent = match.groups("")
            digits = whole if whole.isdecimal() else re.sub(r"\D", "", whole)
            if isfinite(value := float(f"{sign}0{digits}.{fraction}{exponent}")):
                found[mark] = value
    return found


class Dates:
    """Reads one file's times as epoch seconds. A time with no zone is UTC."""

    def __init__(self, options: ReadOptions, numbers: Numbers) -> None:
        self._format = options.date_format
        self._numbers = numbers
        self._order = Convention("--date-order", _ORDERS, options.date_order)
        self._midnight = lru_cache(maxsize=4096)(self._read_date)
        if self._format and self._format not in ("epoch", "excel") and "%" not in self._format:
            raise UserError("--date-format must be epoch, excel or a pattern such as %d.%m.%Y")

    def read(self, text: str) -> float:
        try:
            if self._format:
                return self._formatted(text, self._format)
            if text.isdecimal():
                return _epoch(text, float(text))
            if text[4:5] == text[7:8] == "-":
                with suppress(ValueError):
                    return epoch_seconds(text)
            if ":" not in text and readings(text):
                return _epoch(text, self._number(text))
            if clock := _CLOCK.search(text):
                return self._midnight(text[: clock.start()]) + _since_midnight(clock)
            return self._midnight(text)
        except InvalidRecord:
            raise
        except (ValueError, OverflowError, re.error):
            raise InvalidRecord(
                f"is {text!r:.60}, which cannot be read as a time: correct it, or describe it "
                "with --date-format"
            ) from None

    def _formatted(self, text: str, pattern: str) -> float:
        if pattern == "epoch":
            return epoch_seconds(self._number(text))
        if pattern == "excel":
            seconds = round((self._number(text) - _EXCEL_DAYS_TO_1970) * DAY_SECONDS, 3)
        else:
            moment = datetime.strptime(text, pattern)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if seconds >= MILLISECONDS_FROM:
            raise OverflowError
        return seconds

    def _number(self, text: str) -> float:
        if _ROUNDED.fullmatch(text):
            raise InvalidRecord(f"is {text!r}, rounded by a spreadsheet: export it again as text")
        return self._numbers.read(text)

    def _read_date(self, text: str) -> float:
        parts = [digits or word for digits, word in _DATE_PART.findall(_WEEKDAY.sub("", text))]
        dates = {}
        for order in _ORDERS:
            with suppress(ValueError):
                dates[order] = _date(dict(zip(order, parts, strict=True)))
        if not dates:
            raise ValueError
        if len(parts[0]) == 4 or not all(map(str.isdecimal, parts)):
            # A leading year or a month's name gives the order, whatever other rows do.
            return next(iter(dates.values()))
        return self._order.pick(text, dates)


def _epoch(text: str, number: float) -> float:
    for low, high, per_second in _EPOCH_UNITS:
        if low <= number < high:
            return number / per_second
    raise UserError(
        f"{text!r:.60} is an unlikely epoch time: pass --date-format epoch if it is one, "
        "excel if it is a spreadsheet's day number, or a pattern such as %Y%m%d"
    )


def _date(parts: dict[str, str]) -> float:
    day, month, year = parts["d"], parts["m"][:3], parts["y"]
    pattern = f"%d {'%m' if month.isdecimal() else '%b'} {'%Y' if len(year) == 4 else '%y'}"
    return datetime.strptime(f"{day} {month} {year}", pattern).replace(tzinfo=UTC).timestamp()


def _since_midnight(clock: re.Match[str]) -> float:
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = clock.groups("0")
    hour, minute, second = int(hours), int(minutes), float(seconds.replace(",", "."))
    if hour > (23 if half == "0" else 12) or minute > 59 or second >= 61:
        raise ValueError
    if half != "0":
        hour = hour % 12 + (12 if half in "pP" else 0)
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return (hour * 60 + minute - zone) * 60 + second
