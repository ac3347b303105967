"""The user's own items, where a list may repeat them."""

from palate.recommend.history import BlendQuery
from palate.recommend.retrieval.candidates import NOTHING, Retrieved, Source

LIMIT = 64


def retrieve(query: BlendQuery) -> Retrieved:
    return Retrieved(*query.repeatable, query.scaled(LIMIT)) if query.spec.may_repeat else NOTHING


SOURCE = Source("repeats", retrieve)
