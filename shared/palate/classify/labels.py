"""The names of labels."""

import re
from collections import Counter
from collections.abc import Iterable

from palate.records import Label
from palate.text.normalising import case_folded

_WORD_GAPS = re.compile(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])")

Names = tuple[str, ...]


def names_of(label: Label) -> Names:
    """The distinct names in `label` and `labels`, sorted."""
    if not label.labels:
        return (label.label,) if label.label else ()
    return tuple(sorted({label.label, *label.labels} - {""}))


def tally(counts: Counter[str], names: Names, copies: int) -> None:
    """Add to each name's count, or subtract. A name goes when its count is zero."""
    for name in names:
        if count := counts.pop(name, 0) + copies:
            counts[name] = count


def similar_label(name: str, known: Iterable[str]) -> str | None:
    """The known label that a new name was probably meant to be. None if the name is not new.

    >>> similar_label("Not-Spam ", ["spam", "not spam"]), similar_label("-1", ["1"])
    ('not spam', None)
    """
    return Spellings(known).similar(name)


class Spellings:
    """`similar_label` for many names: each known label is normalised only once."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known: set[str] = set()
        self._by_spelling: dict[str, str] = {}
        self.add(sorted(known))

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            self._known.add(name)
            self._by_spelling.setdefault(_spelling(name), name)

    def similar(self, name: str) -> str | None:
        return None if name in self._known else self._by_spelling.get(_spelling(name))


def _spelling(name: str) -> str:
    return _WORD_GAPS.sub("", case_folded(name, 1000).strip())
