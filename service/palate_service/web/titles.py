"""Finding items by the words in their titles."""

import asyncio
from collections.abc import Iterator
from heapq import nsmallest

from palate.recommend.catalog import Catalog

PAGE_ROWS = 2048
ENOUGH_MATCHES = 1000
COUNTED_WORDS = 8


class TitleSearch:
    """Titles are kept case-folded, a row to a line, in pages that are written when first read."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._pages: dict[int, str] = {}
        self._revision = 0

    async def find(self, query: str, k: int) -> list[str]:
        """The item with this id, then those whose title holds every word, shortest title first."""
        words = sorted(set(query.casefold().split()), key=len, reverse=True)
        lengths = {query: -1} if query in self._catalog else {}
        for first_row in range(0, len(self._catalog.ids), PAGE_ROWS):
            for number, line in _lines_with(self._page(first_row), words or [""]):
                if item_id := self._catalog.ids[first_row + number]:
                    lengths.setdefault(item_id, len(line) if words else 0)
            if len(lengths) >= ENOUGH_MATCHES:
                break
            await asyncio.sleep(0)
        return nsmallest(k, lengths, key=lengths.__getitem__)

    def _page(self, first_row: int) -> str:
        catalog = self._catalog
        for page in set((catalog.changed_since(self._revision) // PAGE_ROWS).tolist()):
            self._pages.pop(page * PAGE_ROWS, None)
        self._revision = catalog.revision
        if first_row not in self._pages:
            names = [catalog.title(i) or i for i in catalog.ids[first_row : first_row + PAGE_ROWS]]
            lines = [name.replace("\n", " ") + "\n" for name in names]
            self._pages[first_row] = "".join(lines).casefold()
        return self._pages[first_row]


def _lines_with(page: str, words: list[str]) -> Iterator[tuple[int, str]]:
    """Each line that holds every word, with its number. Only a rare word is searched for."""
    rare = min(words[:COUNTED_WORDS], key=page.count) if len(words) > 1 else words[0]
    number = end = 0
    while end < len(page) and (found := page.find(rare, end)) >= 0:
        number += page.count("\n", end, found)
        start, end = page.rfind("\n", 0, found) + 1, page.index("\n", found) + 1
        line = page[start:end]
        if all(word in line for word in words):
            yield number, line
        number += 1
