"""The text that a browser would show of some HTML, and the hosts that it links to.

Every pattern takes linear time, whatever the input.
"""

import re
from html import unescape

MAX_CHARACTERS = 2_000_000  # that are read of a page, or of one text in a mail

_NEVER_SHOWN = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|title|template)\b.*?(?:</\1\s*+>|\Z)", re.I | re.S
)
_TAG = re.compile(r"""<([/!?]?)([a-z][\w:-]*+)((?:"[^"<]*+"|'[^'<]*+'|[^<>])*+)>""", re.I)
_HIDDEN = re.compile(r"""display\s*+:\s*+none|visibility\s*+:\s*+hidden|\shidden(?=\s|$)""", re.I)
_HREF = re.compile(r"""\bhref\s*+=\s*+["']?\s*+([^"'\s]++)""", re.I)
_HOST = re.compile(r"https?://(?:[^\s/@]{0,200}+@)?([\w.-]{1,253}+)", re.I)
_SPACES = re.compile(r"[ \t\r\n]{2,}")
# Python refuses to convert a very long number.
_LONG_REFERENCE = re.compile(r"&#0*+([0-9]{1,8}+)[0-9]*+")

# These end a word. Any other tag may be inside one, as in `fr<b></b>ee`.
_BLOCKS = frozenset((
    "address", "article", "aside", "blockquote", "body", "br", "button", "caption", "center", "dd",
    "div", "dl", "dt", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6",
    "header", "hr", "img", "label", "li", "main", "nav", "ol", "option", "p", "pre", "section",
    "table", "td", "th", "tr", "ul",
))  # fmt: skip
_NEVER_CLOSED = frozenset(("area", "base", "br", "col", "hr", "img", "input", "link", "meta"))


def read_html(html: str) -> tuple[str, list[str]]:
    """The visible text, and the hosts of its links.

    >>> read_html('<p>Fr<b>ee</b> <a href="http://Shop.example/a">cash</a><i hidden>lunch</i>')
    ('Free cash', ['shop.example'])
    """
    first, *rest = _TAG.split(_NEVER_SHOWN.sub("", html[:MAX_CHARACTERS]))
    shown, links = [first], []
    hidden_tag, hidden_depth, hidden_text = "", 0, list[str]()
    for mark, name, attributes, text in zip(*[iter(rest)] * 4, strict=True):
        name = name.lower()
        if hidden_depth:
            hidden_depth += (name == hidden_tag) * (-1 if mark else 1)
        elif attributes and name not in _NEVER_CLOSED and _HIDDEN.search(attributes):
            hidden_tag, hidden_depth, hidden_text = name, 1, []
        if name == "a":
            links += _HREF.findall(attributes)
        (hidden_text if hidden_depth else shown).append(f"\n{text}" if name in _BLOCKS else text)
    if hidden_depth:  # a browser may close the element by itself, and show the rest
        shown += hidden_text
    # Two spaces stay, as they separate words that are s p e l l e d  o u t.
    text = _unescaped(_SPACES.sub("  ", "".join(shown))).strip()
    return text, link_hosts(f"{_unescaped(' '.join(links))} {text}")


def link_hosts(text: str) -> list[str]:
    """The distinct hosts of the web addresses in a text."""
    if "://" not in text:
        return []
    hosts = (host.lower().strip(".").removeprefix("www.") for host in _HOST.findall(text))
    return list(dict.fromkeys(hosts))


def _unescaped(text: str) -> str:
    return unescape(_LONG_REFERENCE.sub(r"&#\1", text)) if "&" in text else text
