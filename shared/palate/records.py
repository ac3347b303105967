"""Every wire type, once. Validation, schemas and docs derive from these.

Building a record normalises it: ids become strings and times become epoch seconds.
"""

from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from msgspec import UNSET, Meta, Struct
from msgspec.structs import force_setattr

from palate.times import MILLISECONDS_FROM, epoch_seconds

if TYPE_CHECKING:
    Id = str
    Time = float
else:
    Id = Annotated[str | int, Meta(description='7 and "7" are the same id')]
    Time = Annotated[
        float | str,
        Meta(description="ISO 8601 (UTC if no zone), or epoch seconds; milliseconds from 1e11 up"),
    ]

DEFAULT_MODEL = "default"
ModelName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]+$(?!\n)", max_length=256)]
FieldValue = str | float | bool | None
Fields = dict[str, FieldValue | list[FieldValue]]
Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Attribute = str | Integer | float | bool | list[str]
Format = Annotated[
    Literal["text", "html", "email"], Meta(description="`email` is RFC 5322, with MIME")
]
Attributes = Annotated[
    dict[Annotated[str, Meta(min_length=1, max_length=256)], Attribute | None],
    Meta(max_length=100, description="For rules, and never part of the text. A null is no value"),
]


RefusalKind = Literal["too_large", "too_many", "not_json", "bad_key", "unknown_type", "bad_field"]


class InvalidRecord(ValueError):
    """A record breaks the contract. The message is the reason given to its sender."""

    def __init__(self, reason: str, kind: RefusalKind = "bad_field") -> None:
        super().__init__(reason)
        self.kind = kind


def _seconds(name: str, time: float | str) -> float:
    if type(time) is float and 0 <= time < MILLISECONDS_FROM:  # the usual case, and the quickest
        return time
    try:
        return epoch_seconds(time)
    except (ValueError, OverflowError):
        raise InvalidRecord(
            f"`{name}` must be ISO 8601, or epoch seconds or milliseconds, not {time!r:.60}"
        ) from None


class Record(Struct, omit_defaults=True, gc=False):
    """Records hold no cycles, so the garbage collector need not track them."""


class Item(Record):
    """Something that can be recommended. Its title, text and tags make its vector."""

    item_id: Id
    title: str | None = None
    text: str | None = None
    tags: list[str] | None = None
    links: list[Id] | None = None
    available: bool = True
    published_at: Time | None = None
    expires_at: Time | None = None
    attributes: Attributes | None = None
    group_id: Id | None = None
    embedding: Annotated[list[float], Meta(min_length=1, max_length=4096)] | None = None

    def __post_init__(self) -> None:
        self.item_id = str(self.item_id)
        if self.group_id is not None:
            self.group_id = str(self.group_id)
        if self.links:
            self.links = [str(link) for link in self.links]
        if self.published_at is not None:
            self.published_at = _seconds("published_at", self.published_at)
        if self.expires_at is not None:
            self.expires_at = _seconds("expires_at", self.expires_at)


class Filters(Struct, frozen=True, omit_defaults=True):
    """Which items a list may hold. An item needs every required tag and no excluded one."""

    require_tags: Annotated[
        tuple[str, ...], Meta(max_length=100, description="Tags that an item must all have")
    ] = ()
    exclude_tags: Annotated[
        tuple[str, ...], Meta(max_length=100, description="Tags that rule an item out")
    ] = ()
    exclude_ids: Annotated[
        tuple[Id, ...], Meta(max_length=10_000, description="Items that are ruled out")
    ] = ()
    max_age_seconds: Annotated[
        Annotated[float, Meta(gt=0)] | None,
        Meta(description="Longest time since `published_at`; an undated item is ruled out"),
    ] = None

    def __post_init__(self) -> None:
        force_setattr(self, "exclude_ids", tuple(map(str, self.exclude_ids)))

    def __and__(self, other: "Filters | None") -> "Filters":
        """Filters that pass only what both pass."""
        if other is None:
            return self
        ages = [age for age in (self.max_age_seconds, other.max_age_seconds) if age is not None]
        return Filters(
            self.require_tags + other.require_tags,
            self.exclude_tags + other.exclude_tags,
            self.exclude_ids + other.exclude_ids,
            min(ages, default=None),
        )


class Event(Record):
    """Something a user did: a built-in type, such as `read` or `purchase`, or an added one."""

    user_id: Id
    type: str
    item_id: Id | None = None
    rating: float | None = None
    dwell_seconds: Annotated[float, Meta(ge=0)] | None = None
    event_id: Id | None = None
    timestamp: Time | None = None
    filters: Filters | None = None
    value: Annotated[float, Meta(ge=-1e12, le=1e12, description="The revenue")] | None = None
    basket_id: Id | None = None
    from_user_id: Id | None = None
    sandbox: Annotated[bool, Meta(description="Change the profile, and teach nothing")] = False
    item_ids: Annotated[
        Annotated[list[Id], Meta(min_length=1, max_length=1000)] | None,
        Meta(description="Of an `impression`: the items that were shown, in order"),
    ] = None
    list_id: Annotated[str | None, Meta(description="Of the list that led to the event")] = None

    def __post_init__(self) -> None:
        self.user_id = str(self.user_id)
        if self.basket_id is not None:
            self.basket_id = str(self.basket_id)
        if self.item_ids:
            self.item_ids = [str(item_id) for item_id in self.item_ids]
        if self.from_user_id is not None:
            self.from_user_id = str(self.from_user_id)
        if self.item_id is not None:
            self.item_id = str(self.item_id)
        if self.event_id is not None:
            self.event_id = str(self.event_id)
        if self.timestamp is not None:
            self.timestamp = _seconds("timestamp", self.timestamp)


class Because(Record):
    """What contributed most to a recommendation: a met item, a trend, being new, or a habit."""

    kind: Literal["content", "proximity", "trend", "new", "repeat"]
    item_id: str | None = None


class Recommendation(Record):
    """One place in a list."""

    item_id: str
    score: float
    because: Because | None = None
    fields: dict[str, Any] | None = None  # those that the scenario's `include` names


class Recommendations(Record, omit_defaults=False):
    """A user's list. The one with the highest version is current."""

    user_id: str
    items: list[Recommendation]
    event_id: str | None
    version: int
    generated_at: str
    list_id: str | None = None
    scenario: str | None = None
    variant: str | None = None


class Label(Record):
    """A message with its right label, for a model to learn. It needs `text`, and `label` or,
    in a model that allows several, `labels`."""

    message_id: Id
    label: Id = ""
    text: str = cast(str, UNSET)  # required, but it follows a field that has a default
    fields: Fields | None = None
    model: ModelName = DEFAULT_MODEL
    user_id: Id | None = None
    format: Format = "text"
    labels: Annotated[list[Id], Meta(max_length=100)] | None = None
    timestamp: Time | None = None
    import_id: Annotated[Id | None, Meta(description="Joins labels, to undo them together")] = None

    def __post_init__(self) -> None:
        if self.text is cast(str, UNSET):
            raise InvalidRecord("Object missing required field `text`")
        if self.label == "" and self.labels is None:
            raise InvalidRecord("`label` is missing or empty")
        self.message_id = str(self.message_id)
        self.label = str(self.label)
        if self.user_id is not None:
            self.user_id = str(self.user_id)
        if self.labels:
            self.labels = [str(label) for label in self.labels]
        if self.timestamp is not None:
            self.timestamp = _seconds("timestamp", self.timestamp)
        if self.import_id is not None:
            self.import_id = str(self.import_id)

    @property
    def key(self) -> str:
        return f"{self.model}:{self.message_id}"


class Message(Record):
    """A message to be tagged."""

    message_id: Id
    text: str
    fields: Fields | None = None
    model: ModelName = DEFAULT_MODEL
    format: Format = "text"

    def __post_init__(self) -> None:
        self.message_id = str(self.message_id)


class Tag(Record):
    """A model's answer for a message. `label` is null, with a `reason`, if it cannot answer."""

    message_id: str
    model: str
    label: str | None
    confidence: float
    sure: bool
    scores: dict[str, float]
    evidence: list[str] | None = None
    reason: str | None = None
    labels: list[str] | None = None


class Review(Record):
    """A message worth a person's look. With `label` added it is a valid label record."""

    message_id: str
    model: str
    text: str
    tag: Tag
    fields: Fields | None = None
    format: Format = "text"

    @property
    def key(self) -> str:
        return f"{self.model}:{self.message_id}"


InputRecord = Item | Event | Label | Message
