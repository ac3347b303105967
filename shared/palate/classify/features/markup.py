"""The text that a browser would show of some HTML, and the hosts that it links to.

Tags are split as the HTML standard says, in linear time. Where it is unclear whether a browser
would show some text, it is read: hiding spam from the model does more harm than showing it padding.
"""

import re
from collections.abc import Iterator
from html import unescape

MAX_CHARACTERS = 2_000_000  # that are read of a page, or of one text in a mail

_SPACE = r"\t\n\f\r "
_ATTRIBUTE = (
    rf"[{_SPACE}/]*+([^{_SPACE}/>][^{_SPACE}/>=]*+)"
    rf"""(?:[{_SPACE}]*+=[{_SPACE}]*+("[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+))?+"""
)
_ATTRIBUTES = re.compile(_ATTRIBUTE)
_MARKUP = re.compile(
    r"<!--(?:-?>|.*?(?:--!?>|\Z))|<(?:[!?]|/(?![a-z]))[^>]*+>?"
    rf"|<(?P<end>/?)(?P<name>[a-z][^{_SPACE}/>]*+)(?P<attributes>(?:{_ATTRIBUTE})*+)[{_SPACE}/]*+>?",
    re.I | re.S | re.A,
)
# Elements that hold no markup, by what ends them. The first two are shown.
_RAW_TEXT = {
    name: re.compile(rf"</{name}[{_SPACE}/>]", re.I | re.A)
    for name in ("textarea", "xmp", "script", "style", "title", "iframe", "noembed", "noframes")
}
_MAY_HIDE = re.compile("hidden|none", re.I)
_HOST = re.compile(r"https?://(?:[^\s/@]{0,200}+@)?([\w.-]{1,253}+)", re.I)
_SPACES = re.compile(r"[ \t\r\n]{2,}")
# Python refuses to convert a very long number.
_LONG_REFERENCE = re.compile(r"&#0*([0-9]{1,8}+)[0-9]*+")

# These end a word. Any other tag may be inside one, as in `fr<b></b>ee`.
_BLOCKS = frozenset((
    "address", "article", "aside", "blockquote", "body", "br", "button", "caption", "center", "dd",
    "div", "dl", "dt", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6",
    "header", "hr", "img", "label", "li", "main", "nav", "ol", "option", "p", "pre", "section",
    "table", "td", "th", "tr", "ul",
))  # fmt: skip
_NEVER_CLOSED = frozenset(("br", "img", "input", "link", "meta"))
_CAN_BE_HIDDEN = frozenset(("b", "div", "em", "font", "i", "p", "small", "span", "strong", "u"))


def read_html(html: str) -> tuple[str, list[str]]:
    """The visible text, and the hosts of its links.

    >>> read_html('<p>Fr<b>ee</b> <a href="http://Shop.example/a">cash</a><i hidden>lunch</i>')
    ('Free cash', ['shop.example'])
    """
    shown: list[str] = []
    links: list[str] = []
    hidden: list[str] = []  # a hidden element, and those that are open inside it
    hidden_from = 0
    for name, is_end, attributes, text in _tags(html[:MAX_CHARACTERS]):
        if not name or name in _NEVER_CLOSED:
            pass
        elif not hidden:
            if not is_end and name in _CAN_BE_HIDDEN and _hides(attributes):
                hidden, hidden_from = [name], len(shown)
        elif is_end and name == hidden[-1]:
            hidden.pop()
            if not hidden:
                del shown[hidden_from:]
        elif is_end or not _stays_hidden(name, attributes, hidden[0]):
            hidden = []
        else:
            hidden.append(name)
        if name == "a":
            links.append(_values(attributes).get("href", ""))
        shown.append(f"\n{text}" if name in _BLOCKS else text)
    # Two spaces stay, as they separate words that are s p e l l e d  o u t.
    text = _unescaped(_SPACES.sub("  ", "".join(shown))).strip()
    return text, link_hosts(f"{_unescaped(' '.join(links))} {text}")


def link_hosts(text: str) -> list[str]:
    """The distinct hosts of the web addresses in a text."""
    if "://" not in text:
        return []
    hosts = (host.lower().strip(".").removeprefix("www.") for host in _HOST.findall(text))
    return list(dict.fromkeys(hosts))


def _tags(html: str) -> Iterator[tuple[str, bool, str, str]]:
    """Each tag's name, whether it is an end tag, its attributes, and the text that follows it.
    A comment, and the start of the page, have no name."""
    name, is_end, attributes, start, position = "", False, "", 0, 0
    while tag := _MARKUP.search(html, position):
        yield name, is_end, attributes, html[start : tag.start()]
        name, is_end, attributes = (tag["name"] or "").lower(), bool(tag["end"]), tag["attributes"]
        start = position = tag.end()
        if name in _RAW_TEXT and not is_end:
            closing = _RAW_TEXT[name].search(html, position)
            position = closing.start() if closing else len(html)
            if name in ("script", "style") or (closing and name not in ("textarea", "xmp")):
                start = position
    yield name, is_end, attributes, html[start:]


def _values(attributes: str) -> dict[str, str]:
    """By name. Of two with the same name, the first counts."""
    pairs = reversed(_ATTRIBUTES.findall(attributes))
    return {name.lower(): value.strip("\"'") for name, value in pairs}


def _hides(attributes: str) -> bool:
    if not _MAY_HIDE.search(attributes):
        return False
    values = _values(attributes)
    style = "".join(values.get("style", "").lower().split())
    rules = [rule.removesuffix("!important") for rule in style.split(";")]
    # Another rule for the same property may override it, and quotes or brackets may enclose it.
    return not re.search(r"""["'(&\\]|/\*""", style) and (
        ("display:none" in rules and style.count("display") == 1)
        or ("visibility:hidden" in rules and style.count("visibility") == 1)
        or ("hidden" in values and "display" not in style)
    )


def _stays_hidden(name: str, attributes: str, outermost: str) -> bool:
    """Whether a tag is sure to stay inside a hidden element. Many make a browser close it."""
    is_allowed = name in _CAN_BE_HIDDEN and (outermost == "div" or name not in _BLOCKS)
    return is_allowed and "visible" not in attributes.lower()


def _unescaped(text: str) -> str:
    return unescape(_LONG_REFERENCE.sub(r"&#\1", text)) if "&" in text else text
