"""The API's requests and responses. Their names and docstrings appear in /openapi.json."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from palate.recommend.lists.list_ids import ScenarioName
from palate.recommend.lists.scenarios import DEFAULT_SCENARIO
from palate.records import DEFAULT_MODEL, Fields, Format, Id, ModelName, Record

# A request runs on the loop that also makes every list, so its work is bounded.
MAX_K = 1000

Role = Literal["admin", "app", "moderator"]
Count = Annotated[int, Meta(ge=1, le=MAX_K, description="Most results to give")]


class Request(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt name is refused, since it might be a filter's."""


class OneUser(Request, frozen=True):
    user_id: str


class OneItem(Request, frozen=True):
    item_id: str


class OneLabel(Request, frozen=True):
    message_id: str
    model: ModelName = DEFAULT_MODEL


class ProfileOf(OneUser, frozen=True):
    k: Count = 20


class WhyItem(OneUser, frozen=True):
    item_id: str
    k: Count = 10
    scenario: Annotated[ScenarioName, Meta(description="Whose keys rank the list")] = (
        DEFAULT_SCENARIO
    )
    variant: Annotated[
        str | None, Meta(description="Instead of the user's own. Empty for no variant")
    ] = None


class SomeUsers(Request, frozen=True):
    k: Count = 20


class ItemSearch(Request, frozen=True):
    q: Annotated[str, Meta(max_length=500, description="An id, or words of a title")] = ""
    k: Count = 10
    offset: Annotated[int, Meta(ge=0, description="Results to skip")] = 0


class ToClassify(Request, frozen=True):
    """A message to tag. With no `message_id`, it gets one from its text and fields."""

    text: str
    fields: Fields | None = None
    model: ModelName = DEFAULT_MODEL
    message_id: Id | None = None
    format: Format = "text"
    review: Annotated[bool, Meta(description="Let it join the review queue")] = False


# Responses. A `title` is null if the item has none.


class Titled(Record):
    item_id: str
    title: str | None


class Term(Record):
    term: str
    weight: float


class MetItem(Titled):
    weight: float


class UserProfile(Record):
    """The heaviest terms and met items. A negative weight is a dislike."""

    user_id: str
    terms: list[Term]
    items: list[MetItem]
    met: Annotated[int, Meta(description="How many items the user has met")]
    event_id: Annotated[str | None, Meta(description="Of the newest event applied")]


class Explanation(Record):
    user_id: str
    item_id: str
    title: str | None
    signals: Annotated[dict[str, float], Meta(description="Each signal's share of the score")]
    terms: Annotated[list[Term], Meta(description="What each shared term adds to the cosine")]


class UserIds(Record):
    user_ids: list[str]


class FoundItems(Record):
    items: list[Titled]
    total: Annotated[int, Meta(description="Matches on all pages")]
    complete: Annotated[bool, Meta(description="False if there were too many to find them all")]


class Accepted(Record):
    """Kafka has the records. Workers apply them a moment later."""

    accepted: int


class Bucket(Record):
    seconds: Annotated[float | None, Meta(description="Upper bound; null for no bound")]
    count: Annotated[int, Meta(description="Latencies up to the bound")]


class Activity(Record):
    """What the worker that answers has done since it started, and what waits for it."""

    events: int
    lists: int
    tags: int
    dead_letters: int
    lag: int
    latency: Annotated[list[Bucket], Meta(description="From event to list")]


class Stats(Record):
    """`users` and `workers` are null while Redis is out of reach."""

    problems: Annotated[list[str], Meta(description="Why this worker is not ready")]
    prefix: str
    ranking: str
    weights: Annotated[dict[str, float], Meta(description="The blend's weight for each signal")]
    rating_scale: tuple[float, float]
    items: int
    users: int | None
    workers: int | None
    models: Annotated[dict[str, dict[str, int]], Meta(description="Examples by model and label")]
    activity: Activity


class Caller(Record):
    """What the request's token may do."""

    role: Role | None


class Live(Record):
    live: bool


class Ready(Record):
    ready: bool
    problems: Annotated[list[str] | None, Meta(description="Only with the token, if any")] = None


class Error(Record):
    error: str
    similar: Annotated[str | None, Meta(description="The known label that a new one is like")] = (
        None
    )


class HttpError(Exception):
    """Sent as an `Error`, so its message says what is wrong and what to do."""

    def __init__(self, status: int, message: str, similar: str | None = None) -> None:
        super().__init__(message)
        self.status, self.similar = status, similar
