"""What a person would read in a message, whatever its format."""

from palate.classify.features.mail import read_mail
from palate.classify.features.markup import read_html
from palate.records import Fields, Format


def readable(text: str, fields: Fields | None, format: Format) -> tuple[str, Fields | None]:
    """The visible text, and the fields. Those that were given replace those found in the text.

    >>> readable('<a href="https://shop.example">Win</a>', {"size": 3}, "html")
    ('Win', {'link_hosts': ['shop.example'], 'size': 3})
    """
    if format == "text":
        return text, fields
    if format == "email":
        text, found = read_mail(text)
    else:
        text, hosts = read_html(text)
        found = {"link_hosts": [*hosts]} if hosts else {}
    return text, found | (fields or {})
