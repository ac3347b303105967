"""Records that were refused, with the reason."""

import re
from collections.abc import Sequence

from palate_service.metrics import Metrics
from palate_service.stream.publisher import Publisher
from palate_service.stream.records import Incoming, Outgoing

Refusal = tuple[Incoming, str]
CUT = "cut"  # a header with the original's size, on a dead letter that could not hold it all
MAX_REASON = 500

# A reason can quote anything, and a metric's label must come from a small set.
_KINDS = {
    "too_large": re.compile(r"\(max_(record|id)_bytes\)"),
    "too_many": re.compile(r"\(max_(labels|models)\)"),
    "not_json": re.compile(r"^(JSON is malformed|Input data|the JSON is|the record is not UTF-8)"),
    "bad_key": re.compile(r"^the (key|record has no key)"),
    "unknown_type": re.compile(r"^unknown `type`"),
}


class DeadLetters:
    def __init__(self, publisher: Publisher, topic: str, metrics: Metrics) -> None:
        self._publisher, self._topic, self._metrics = publisher, topic, metrics

    async def send(self, refusals: Sequence[Refusal]) -> None:
        await self._publisher.publish(self._topic, {0: [self._letter(*r) for r in refusals]})
        for record, reason in refusals:
            kind = next((k for k, pattern in _KINDS.items() if pattern.search(reason)), "bad_field")
            self._metrics.dead_letters.labels(record.topic, kind).inc()

    def _letter(self, record: Incoming, reason: str) -> Outgoing:
        headers = [
            ("topic", record.topic.encode()),
            ("partition", b"%d" % record.partition),
            ("offset", b"%d" % record.offset),
            ("reason", reason[:MAX_REASON].encode(errors="replace")),
        ]
        key, value, room = record.key, record.value, self._publisher.room
        size = len(key or b"") + len(value or b"")
        if size > room:
            headers.append((CUT, b"%d" % size))
            key = key and key[: room // 2]
            value = value and value[: room - len(key or b"")]
        return key, value, headers
