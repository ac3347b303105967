"""Looking through labels: by who gave them, and by their words."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from heapq import nsmallest
from operator import neg
from typing import Annotated

from msgspec import Meta, Struct

from palate.classify.features.formats import readable
from palate.moderation.history import ModelHistory
from palate.records import Label


class SourceCount(Struct):
    id: str
    total: int
    labels: dict[str, int]


class Sources(Struct):
    """A label with both a `user_id` and an `import_id` counts for each."""

    total: int
    moderators: Annotated[int, Meta(description="Labels with neither id")]
    users: list[SourceCount]
    imports: list[SourceCount]
    ignored_users: Annotated[list[str], Meta(description="Those whose labels the model ignores")]


def sources(history: ModelHistory, k: int, ignored_users: Sequence[str] = ()) -> Sources:
    """The `k` users and the `k` imports that gave the most labels."""
    imports: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    moderators = 0
    for (has_user, import_id, labels), count in history.sources.items():
        if import_id is not None:
            imports[import_id][labels] += count
        elif not has_user:
            moderators += count
    of_user = history.of_user
    most_active = nsmallest(k, zip(map(neg, map(len, of_user.values())), of_user, strict=True))
    users = {user: Counter(entry.labels for entry in of_user[user]) for _, user in most_active}
    largest = _largest(users, k), _largest(imports, k)
    return Sources(len(history.entries), moderators, *largest, list(ignored_users))


def holds_words(label: Label, query: str) -> bool:
    """Whether each word is a part of the message's visible text or field values, in any case.

    >>> holds_words(Label("1", "spam", "Free prizes", {"from": "x@shop.example"}), "PRIZE shop")
    True
    """
    if not (words := query.casefold().split()):
        return True
    text, fields = readable(label.text, label.fields, label.format)
    everything = " ".join([text, *map(str, (fields or {}).values())]).casefold()
    return all(word in everything for word in words)


def _largest(counts: Mapping[str, Counter[tuple[str, ...]]], k: int) -> list[SourceCount]:
    largest = []
    for source in nsmallest(k, counts, key=lambda source: (-counts[source].total(), source)):
        by_name: Counter[str] = Counter()
        for labels, count in counts[source].items():
            by_name.update(dict.fromkeys(labels, count))
        largest.append(SourceCount(source, counts[source].total(), dict(by_name.most_common())))
    return largest
