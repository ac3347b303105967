"""The messages that wait for a label, most useful first."""

from collections import OrderedDict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import chain, count, islice

import msgspec
from msgspec import Struct

from palate.moderation.strata import SURE, Stratum, band_of, is_sampled, stratum_of
from palate.records import Message, Review, Tag

SAMPLE_EVERY = 5  # one place in this many goes to the random sample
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
    band: int
    is_in_sample: bool


class ReviewQueue:
    """It holds no text. A message waits unless it has a label, so undoing that brings it back.

    A model learns most from the messages that it is least sure of, so the lowest band of
    confidence comes first. Within a band the newest come first, and not the least confident:
    those that get a label are then a fair sample of their band, however few they are. The places
    of the random sample reach the bands that moderators would never get to.
    """

    def __init__(self, sample: float, is_labelled: Callable[[str, str], bool]) -> None:
        """`is_labelled` takes a model and a message's id. Call `recheck` when that changes."""
        self._sample, self._is_labelled = sample, is_labelled
        self._all: OrderedDict[tuple[str, str], Queued] = OrderedDict()
        self._waiting: dict[tuple[str, int], dict[str, Queued]] = {}  # by model and band
        self._unsorted: set[tuple[str, int]] = set()  # those to which a message came back

    def put(self, tag: Tag, offset: int) -> None:
        """A message that is queued again keeps only its new place."""
        key = tag.model, tag.message_id
        if earlier := self._all.pop(key, None):
            self._unlist(earlier)
        is_in_sample = tag.sure or is_sampled(tag.message_id, self._sample)
        queued = self._all[key] = Queued(*key, offset, stratum_of(tag), band_of(tag), is_in_sample)
        if not self._is_labelled(*key):
            self._list(queued)

    def recheck(self, model: str, message_id: str) -> None:
        if queued := self.get(model, message_id):
            if self._is_labelled(model, message_id):
                self._unlist(queued)
            else:
                self._list(queued)
                self._unsorted.update(_lists_of(queued))

    def get(self, model: str, message_id: str) -> Queued | None:
        return self._all.get((model, message_id))

    def drop_before(self, offset: float) -> None:
        while self._all and next(iter(self._all.values())).offset < offset:
            self._unlist(self._all.popitem(last=False)[1])

    def waiting(self, model: str) -> int:
        return sum(len(self._waiting.get((model, band), ())) for band in range(SURE + 1))

    def first(self, model: str, labelled: int, k: int) -> list[Queued]:
        """The first `k` that are waiting, given how many messages the model has labels of."""
        for key in self._unsorted & self._waiting.keys():
            in_order = sorted(self._waiting[key].values(), key=lambda queued: queued.offset)
            self._waiting[key] = {queued.message_id: queued for queued in in_order}
        self._unsorted.clear()
        chosen: dict[str, Queued] = {}
        by_band = self._newest(model, range(SURE + 1), chosen)
        sample = self._newest(model, [_SAMPLE], chosen)
        # Counted from the labels so far, or one who always takes the first would miss the sample.
        for place in islice(count(labelled + 1), k):
            queued = next(by_band if place % SAMPLE_EVERY else chain(sample, by_band), None)
            if queued is None:
                break
            chosen[queued.message_id] = queued
        return list(chosen.values())

    def _newest(self, model: str, bands: Iterable[int], chosen: Container[str]) -> Iterator[Queued]:
        for band in bands:
            for message_id, queued in reversed(self._waiting.get((model, band), {}).items()):
                if message_id not in chosen:
                    yield queued

    def _list(self, queued: Queued) -> None:
        for key in _lists_of(queued):
            self._waiting.setdefault(key, {})[queued.message_id] = queued

    def _unlist(self, queued: Queued) -> None:
        for key in _lists_of(queued):
            own = self._waiting.get(key, {})
            if own.pop(queued.message_id, None) and not own:
                del self._waiting[key]


def _lists_of(queued: Queued) -> list[tuple[str, int]]:
    own = queued.model, queued.band
    return [own, (queued.model, _SAMPLE)] if queued.is_in_sample else [own]
