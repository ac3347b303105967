"""Finding a user or an item to look at."""

import asyncio
from heapq import nsmallest

from palate.recommend.catalog import Catalog
from palate_service.web import answers, questions
from palate_service.web.backend import Backend

ITEMS_PER_TURN = 4000
ENOUGH_MATCHES = 2000


async def some_users(backend: Backend, question: questions.SomeUsers) -> answers.UserIds:
    """A few user ids, to try things with. Not a way to list them all."""
    found: set[str] = set()
    async with backend.redis_turn:
        for partition in range(backend.partitions):
            async for users in backend.context.profiles.scan(partition, question.k):
                found.update(users)
                if len(found) >= question.k:
                    return answers.UserIds(sorted(found)[: question.k])
    return answers.UserIds(sorted(found))


async def find_items(backend: Backend, question: questions.ItemSearch) -> answers.FoundItems:
    """The item with this id, then those whose title holds every word, shortest title first."""
    catalog = (await backend.recommender()).catalog
    words = set(question.q.casefold().split())
    matches = [question.q] if question.q in catalog else []
    for start in range(0, len(catalog.ids), ITEMS_PER_TURN):
        matches += _matching(catalog, catalog.ids[start : start + ITEMS_PER_TURN], words)
        if len(matches) >= ENOUGH_MATCHES:
            break
        await asyncio.sleep(0)

    def distance(item_id: str) -> int:
        return -1 if item_id == question.q else len(catalog.title(item_id) or item_id)

    best = nsmallest(question.k, dict.fromkeys(matches), key=distance if words else lambda _: 0)
    return answers.FoundItems([answers.Titled(found, catalog.title(found)) for found in best])


def _matching(catalog: Catalog, item_ids: list[str], words: set[str]) -> list[str]:
    named = [(i, (catalog.title(i) or i).casefold()) for i in item_ids if i]
    for word in words:
        named = [pair for pair in named if word in pair[1]]
    return [item_id for item_id, _ in named]
