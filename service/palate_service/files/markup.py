"""The text of a piece of HTML."""

import re
from contextlib import suppress
from html import unescape

# No pattern scans past the next `<` and then fails, so that broken HTML still takes linear time.
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1\s*>|\Z)", re.I | re.S)
_TAG = re.compile(r"""<[/!?]?([a-z][\w:-]*+)(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>""", re.I)
_INLINE = {"a", "abbr", "b", "code", "em", "font", "i", "mark", "small", "span", "strong", "u"}


def strip_html(html: str) -> str:
    """Drop tags, scripts and styles, and decode entities.

    >>> strip_html("<p>Fish &amp; <b>ch</b>ips</p><p>2 < 3</p><script>go()</script>")
    'Fish & chips 2 < 3'
    """
    text = _TAG.sub(lambda tag: "" if tag[1].lower() in _INLINE else " ", _HIDDEN.sub(" ", html))
    with suppress(ValueError):  # An entity with thousands of digits is more than `int` takes.
        text = unescape(text)
    return " ".join(text.split())
