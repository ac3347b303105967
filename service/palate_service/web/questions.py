"""What the API can be asked. A misspelt name is refused, since it might be a filter's."""

from typing import Annotated

from msgspec import Meta, Struct, field

from palate.records import DEFAULT_MODEL, Fields, Filters, Id, ModelName

# A request runs on the loop that also makes every list, so its work is bounded.
MAX_K = 1000
MAX_VISITED = 1000

Count = Annotated[int, Meta(ge=1, le=MAX_K, description="Most results to give")]
ListLength = Annotated[Count | None, Meta(description="Items in the list; `top_k` by default")]


class Question(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Nothing(Question, frozen=True):
    pass


class ListFilters(Filters, frozen=True, forbid_unknown_fields=True):
    """Which items the list may hold, on top of the filters in the settings."""


class ForUser(ListFilters, frozen=True, kw_only=True):
    user_id: str
    k: ListLength = None


class LikeItem(ListFilters, frozen=True, kw_only=True):
    item_id: str
    k: ListLength = None


class ForVisitor(Question, frozen=True):
    """The items that an anonymous visitor has read, oldest first."""

    item_ids: Annotated[list[Id], Meta(max_length=MAX_VISITED)]
    k: ListLength = None
    filters: ListFilters = field(default_factory=ListFilters)


class OneUser(Question, frozen=True):
    user_id: str


class OneItem(Question, frozen=True):
    item_id: str


class OneLabel(Question, frozen=True):
    message_id: str
    model: ModelName = DEFAULT_MODEL


class ProfileOf(OneUser, frozen=True):
    k: Count = 20


class WhyItem(OneUser, frozen=True):
    item_id: str
    k: Count = 10


class SomeUsers(Question, frozen=True):
    k: Count = 20


class ItemSearch(Question, frozen=True):
    q: Annotated[str, Meta(max_length=500, description="An id, or words of a title")] = ""
    k: Count = 10


class ToClassify(Question, frozen=True):
    """A message to tag. With no `message_id`, it gets one from its text and fields."""

    text: str
    fields: Fields | None = None
    model: ModelName = DEFAULT_MODEL
    message_id: Id | None = None
