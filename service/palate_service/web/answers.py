"""What the API answers. A `title` is null if the item has none."""

from typing import Annotated

from msgspec import Meta

from palate.records import Because, Record


class TitledBecause(Because):
    """What contributed most to a recommendation: a met item, a trend, or being new."""

    title: str | None = None


class Titled(Record):
    item_id: str
    title: str | None


class Place(Titled):
    """One place in a list."""

    score: float
    because: TitledBecause | None = None


class UserList(Record):
    user_id: str
    items: list[Place]


class VisitorList(Record):
    items: list[Place]


class SimilarItems(Titled):
    items: list[Place]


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


class Live(Record):
    live: bool


class Ready(Record):
    ready: bool
    problems: Annotated[list[str] | None, Meta(description="Only with the token, if any")] = None


class Error(Record):
    error: str
