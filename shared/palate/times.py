"""Times on the wire, and the epoch seconds that Palate works in."""

import re
from datetime import UTC, datetime

MILLISECONDS_FROM = 1e11
_QUOTED_EPOCH = re.compile(r"[0-9]{9,}(\.[0-9]+)?")


def epoch_seconds(time: float | str) -> float:
    """Read ISO 8601 (UTC if it has no zone), epoch seconds or epoch milliseconds.

    >>> epoch_seconds("2001-09-09T01:46:40"), epoch_seconds(1_000_000_000_000)
    (1000000000.0, 1000000000.0)
    """
    # Checked first, because Python would read "1701011200123" as a day in the year 1701.
    if isinstance(time, str) and _QUOTED_EPOCH.fullmatch(time):
        time = float(time)
    if isinstance(time, str):
        moment = datetime.fromisoformat(time)
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    else:
        seconds = time / 1000 if time >= MILLISECONDS_FROM else time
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
