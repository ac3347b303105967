"""Finding a user or an item to look at."""

from palate_service.web import answers, questions
from palate_service.web.backend import Backend


async def some_users(backend: Backend, question: questions.SomeUsers) -> answers.UserIds:
    """A few user ids, to try things with. Not a way to list them all."""
    found: set[str] = set()
    async with backend.redis_semaphore:
        for partition in range(backend.partitions):
            async for users in backend.context.profiles.scan(partition, question.k):
                found.update(users)
                if len(found) >= question.k:
                    return answers.UserIds(sorted(found)[: question.k])
    return answers.UserIds(sorted(found))


async def find_items(backend: Backend, question: questions.ItemSearch) -> answers.FoundItems:
    """The item with this id, then those whose title holds every word, shortest title first."""
    catalog = (await backend.recommender()).catalog
    found = await backend.titles.find(question.q, question.k)
    return answers.FoundItems(
        [answers.Titled(item_id, catalog.title(item_id)) for item_id in found]
    )
