"""The messages that wait for a label, most useful first."""

from collections import OrderedDict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, islice

import msgspec
from msgspec import Struct

from palate.moderation.strata import SURE, Stratum, band_of, is_sampled, stratum_of
from palate.records import Message, Review, Tag

SAMPLE_EVERY = 5  # one place in so many goes to the random sample
_SAMPLE = -1  # the sample's list, among those of the bands


def for_review(
    messages: Sequence[Message], tags: Sequence[Tag], sample: float, max_bytes: int
) -> Iterator[Review]:
    """The unsure messages and a sample of the others, each cut to fit in a record."""
    for message, tag in zip(messages, tags, strict=True):
        if not tag.sure or is_sampled(message.message_id, sample):
            review = Review(
                tag.message_id, tag.model, message.text, tag, message.fields, message.format
            )
            while len(msgspec.json.encode(review)) > max_bytes and (review.text or review.fields):
                review.text = review.text[: len(review.text) // 2]
                review.fields = review.fields if review.text else None
            yield review


class Queued(Struct, gc=False):
    model: str
    message_id: str
    offset: int  # where the review topic holds the message
    predicted: Stratum | None


class ReviewQueue:
    """It holds no text. A message waits unless it has a label, so undoing that brings it back.

    A model learns most from the messages that it is least sure of, so the lowest band of
    confidence comes first. Within a band the newest come first, and not the least confident:
    those that get a label are then a fair sample of their band, however few they are. The places
    of the random sample reach the bands that moderators would never get to.
    """

    def __init__(self, sample: float) -> None:
        self._sample = sample
        self._all: OrderedDict[tuple[str, str], Queued] = OrderedDict()
        self._lists: dict[tuple[str, int], dict[str, Queued]] = {}  # by model and band

    def put(self, tag: Tag, offset: int) -> None:
        """A message that is queued again keeps only its new place."""
        queued = Queued(tag.model, tag.message_id, offset, stratum_of(tag))
        if earlier := self.get(tag.model, tag.message_id):
            self._remove(earlier)
        self._all[tag.model, tag.message_id] = queued
        is_in_sample = tag.sure or is_sampled(tag.message_id, self._sample)
        for band in (band_of(tag), _SAMPLE) if is_in_sample else (band_of(tag),):
            self._lists.setdefault((tag.model, band), {})[tag.message_id] = queued

    def get(self, model: str, message_id: str) -> Queued | None:
        return self._all.get((model, message_id))

    def drop_before(self, offset: int) -> None:
        while self._all and (oldest := next(iter(self._all.values()))).offset < offset:
            self._remove(oldest)

    def waiting(self, model: str, labelled: Mapping[str, object]) -> int:
        bands = (self._lists.get((model, band), {}) for band in range(SURE + 1))
        return sum(len(own) - len(own.keys() & labelled.keys()) for own in bands)

    def first(self, model: str, labelled: Mapping[str, object], k: int) -> list[Queued]:
        """The first `k` that are waiting. `labelled` has the id of each labelled message."""
        chosen: dict[str, Queued] = {}
        by_band = self._unlabelled(model, range(SURE + 1), labelled, chosen)
        sample = self._unlabelled(model, [_SAMPLE], labelled, chosen)
        # Counted from the labels so far, or one who always takes the first would miss the sample.
        for place in islice(count(len(labelled) + 1), k):
            queued = next(by_band if place % SAMPLE_EVERY else chain(sample, by_band), None)
            if queued is None:
                break
            chosen[queued.message_id] = queued
        return list(chosen.values())

    def _unlabelled(
        self, model: str, bands: Iterable[int], labelled: Container[str], chosen: Container[str]
    ) -> Iterator[Queued]:
        for band in bands:
            for message_id, queued in reversed(self._lists.get((model, band), {}).items()):
                if message_id not in labelled and message_id not in chosen:
                    yield queued

    def _remove(self, queued: Queued) -> None:
        del self._all[queued.model, queued.message_id]
        for band in (queued.predicted.band if queued.predicted else 0, _SAMPLE):
            own = self._lists.get((queued.model, band), {})
            if own.pop(queued.message_id, None) and not own:
                del self._lists[queued.model, band]
