"""Records that were refused, with the reason."""

from collections.abc import Sequence

from prometheus_client import Counter

from palate.records import InvalidRecord
from palate_service.stream.publisher import Publisher
from palate_service.stream.records import Incoming, Outgoing, number_in_header, written_at

Refusal = tuple[Incoming, InvalidRecord]
CUT = "cut"  # a header with the original's size, on a dead letter that could not hold it all
# A header with the original's time, which stays on it when it is sent again. By that, a `forget`
# that came in between still erases it.
FIRST_WRITTEN = "first-written"
MAX_REASON = 500


def first_written_at(record: Incoming) -> int:
    written, first = written_at(record), number_in_header(record, FIRST_WRITTEN)
    return written if first is None else min(first, written)


class DeadLetters:
    def __init__(self, publisher: Publisher, topic: str, counter: Counter) -> None:
        self._publisher, self._topic, self._counter = publisher, topic, counter

    async def send(self, refusals: Sequence[Refusal]) -> None:
        await self._publisher.publish(self._topic, {0: [self._letter(*r) for r in refusals]})
        for record, error in refusals:
            self._counter.labels(record.topic, error.kind).inc()

    def _letter(self, record: Incoming, error: InvalidRecord) -> Outgoing:
        headers = [
            ("topic", record.topic.encode()),
            ("partition", b"%d" % record.partition),
            ("offset", b"%d" % record.offset),
            ("reason", str(error)[:MAX_REASON].encode(errors="replace")),
            (FIRST_WRITTEN, b"%d" % first_written_at(record)),
        ]
        key, value, limit = record.key, record.value, self._publisher.batch_bytes
        size = len(key or b"") + len(value or b"")
        if size > limit:
            headers.append((CUT, b"%d" % size))
            key = key and key[: limit // 2]
            value = value and value[: limit - len(key or b"")]
        return key, value, headers
