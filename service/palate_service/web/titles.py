"""Finding items by the words in their titles, whatever their case, accents and punctuation."""

import asyncio
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from palate.recommend.catalog import Catalog

PAGE_ROWS = 2048
ENOUGH_MATCHES = 1000
COUNTED_WORDS = 8

_ACCENTS = re.compile("[\u0300-\u036f]")
# Unicode does not take these letters apart, and it counts the last as a letter.
_PLAIN_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i", "ʼ": "'"}
)


class Matches(NamedTuple):
    item_ids: list[str]
    is_complete: bool
    """False if the search had found enough before it reached the end of the catalog."""


class TitleSearch:
    """Titles are kept folded, a row to a line, in pages that are written when first read."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._pages: dict[int, str] = {}
        self._revision = 0

    async def find(self, query: str) -> Matches:
        """The item with this id, then titles with the whole phrase, then those with every word.

        Shorter titles come first. A blank query gives the catalog in its own order.
        """
        words = folded(query, punctuation=" ").split()
        phrase = re.compile(rf"\b{' *'.join(map(re.escape, words))}\b")
        wanted = sorted(set(words), key=len, reverse=True) or [query.strip()]
        ranks = {item_id: (-1, 0) for item_id in (query, query.strip()) if item_id in self._catalog}
        is_complete = True
        for first_row in range(0, len(self._catalog.ids), PAGE_ROWS):
            if len(ranks) >= ENOUGH_MATCHES:
                is_complete = False
                break
            for number, line in _lines_with(self._page(first_row), wanted):
                if item_id := self._catalog.ids[first_row + number]:
                    rank = (not phrase.search(line), len(line)) if words else (0, 0)
                    ranks.setdefault(item_id, rank)
            await asyncio.sleep(0)
        return Matches(sorted(ranks, key=ranks.__getitem__), is_complete)

    def _page(self, first_row: int) -> str:
        catalog = self._catalog
        for page in set((catalog.changed_since(self._revision) // PAGE_ROWS).tolist()):
            self._pages.pop(page * PAGE_ROWS, None)
        self._revision = catalog.revision
        if first_row not in self._pages:
            names = [catalog.title(i) or i for i in catalog.ids[first_row : first_row + PAGE_ROWS]]
            lines = [name.replace("\n", " ") + "\n" for name in names]
            self._pages[first_row] = folded("".join(lines), punctuation="")
        return self._pages[first_row]


def folded(text: str, punctuation: str) -> str:
    """In lower case and without accents. Each punctuation mark or symbol becomes `punctuation`.

    Titles drop their punctuation and queries are split at it, so "Wall-E" and "walle" both match.
    """

    def fold(character: str) -> str:
        parts = _ACCENTS.sub("", unicodedata.normalize("NFKD", character).casefold())
        letters = parts.translate(_PLAIN_LETTERS)
        return "".join(punctuation if _is_punctuation(c) else c for c in letters)

    return text.translate({ord(character): fold(character) for character in set(text)})


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith(("P", "S", "Cf"))


def _lines_with(page: str, words: list[str]) -> Iterator[tuple[int, str]]:
    """Each line that holds every word, with its number. Only a rare word is searched for."""
    if not all(word in page for word in words[:COUNTED_WORDS]):
        return
    rare = min(words[:COUNTED_WORDS], key=page.count) if len(words) > 1 else words[0]
    number = end = 0
    while end < len(page) and (found := page.find(rare, end)) >= 0:
        number += page.count("\n", end, found)
        start, end = page.rfind("\n", 0, found) + 1, page.index("\n", found) + 1
        line = page[start:end]
        if all(word in line for word in words):
            yield number, line
        number += 1
