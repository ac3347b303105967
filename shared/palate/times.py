"""Times on the wire, and the epoch seconds that Palate works in."""

import re
from datetime import UTC, datetime

DAY_SECONDS = 86_400
DAY_MS = 1000 * DAY_SECONDS
MILLISECONDS_FROM = 1e11
_EPOCH = datetime(1970, 1, 1)
_QUOTED_EPOCH = re.compile(r"[0-9]{9,}(\.[0-9]+)?")


def epoch_seconds(time: float | str) -> float:
    """Read ISO 8601 (UTC if it has no zone), epoch seconds or epoch milliseconds.

    >>> epoch_seconds("2001-09-09T01:46:40"), epoch_seconds(1_000_000_000_000)
    (1000000000.0, 1000000000.0)
    """
    if not isinstance(time, str):
        seconds = time / 1000 if time >= MILLISECONDS_FROM else time
    elif _QUOTED_EPOCH.fullmatch(time):  # Python would read "1701011200123" as a day in 1701.
        return epoch_seconds(float(time))
    else:
        moment = datetime.fromisoformat(time)
        seconds = moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()
    if not abs(seconds) < MILLISECONDS_FROM:
        raise ValueError("the time is thousands of years away")
    return seconds


def iso_time(seconds: float) -> str:
    """Write epoch seconds as ISO 8601.

    >>> iso_time(1e9)
    '2001-09-09T01:46:40.000Z'
    """
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
