"""The items that the caller asked to have scored."""

from palate.recommend.query import Query
from palate.recommend.retrieval.candidates import NOTHING, Retrieved, Source


def retrieve(query: Query) -> Retrieved:
    count = len(query.requested)
    return Retrieved.for_all(query.requested, count) if count else NOTHING


SOURCE = Source("requested", retrieve)
