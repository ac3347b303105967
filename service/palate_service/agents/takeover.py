"""Working out where a newly claimed log partition stands.

Three things may each be ahead of the others: the offset in Redis, the offset acknowledged to
Kafka, and the version last published. The log is read from the lower of the first two, and nothing
is published until it reaches the highest of all three.
"""

import logging
from collections.abc import Collection

from palate_service.agents.partition import Partition
from palate_service.context import Context
from palate_service.errors import UserError
from palate_service.lists import version_of
from palate_service.store.profiles import Head, decode_head
from palate_service.stream.agent import Batch
from palate_service.stream.cluster import Topic
from palate_service.stream.reader import reading

# A frozen worker's stale lists may lie on top of the newest.
TAIL_RECORDS = 1000

log = logging.getLogger("palate")


async def take_over(context: Context, batch: Batch) -> dict[int, Partition]:
    stored = await context.profiles.heads(batch.claims)
    published = await _published_versions(context, batch.claims)
    # Asked last, because the last owner may still be at work: the log's end must cover the rest.
    spans = await context.cluster.spans(batch.topic)
    partitions = {}
    for number, claim in batch.claims.items():
        head = _head_for(batch.topic, stored[number])
        earliest, end = spans[number]
        if head.offset < earliest:
            report_gone(context, batch.topic, number, head.offset, earliest)
        head.offset = min(max(head.offset, earliest), end)
        reached = max(head.offset, claim.acknowledged, published.get(number, -1) + 1)
        head.horizon = min(reached, end)
        if head.offset < head.horizon:
            log.warning(
                "Redis is behind on partition %d. Healing it from offsets %d to %d of %s.",
                *(number, head.offset, head.horizon - 1, batch.topic.name),
            )
        claim.position = min(head.offset, claim.acknowledged)
        partition = Partition(claim, stored[number], head, context.settings.max_met_items)
        claim.held = not partition.is_caught_up
        partitions[number] = partition
    await context.profiles.save({number: p.change({}) for number, p in partitions.items()})
    return partitions


def check_partition_count(topic: Topic, expected: int) -> None:
    if topic.partitions != expected:
        raise UserError(
            f"{topic.name} has {topic.partitions} partitions, but users are spread over "
            f"{expected}. Re-create it with {expected}: the profiles in Redis are kept."
        )


def report_gone(context: Context, topic: Topic, partition: int, first: int, end: int) -> None:
    log.error(
        "Redis lacks offsets %d to %d of %s, partition %d, and Kafka no longer has them. "
        "Profiles there go on without those events. Raise the topic's retention to prevent this.",
        *(first, end - 1, topic.name, partition),
    )
    context.metrics.lost_log_records.inc(end - first)


def _head_for(topic: Topic, stored: bytes) -> Head:
    head = decode_head(stored) or Head(topic.id, topic.partitions)
    check_partition_count(topic, head.partitions)
    if head.log_id != topic.id:
        log.warning("%s was re-created. Profiles are kept, and versions start again.", topic.name)
        head.log_id, head.offset = topic.id, 0
    return head


async def _published_versions(context: Context, partitions: Collection[int]) -> dict[int, int]:
    topic = await context.cluster.topic(context.topics.recommendations)
    spans = await context.cluster.spans(topic)
    ends = {p: end for p, (earliest, end) in enumerate(spans) if p in partitions and end > earliest}
    versions: dict[int, int] = {}
    if ends:
        starts = {p: max(spans[p].earliest, end - TAIL_RECORDS) for p, end in ends.items()}
        async with reading(context.cluster.connection, topic.name, starts) as reader:
            async for record in reader.until(ends):
                seen = versions.get(record.partition, -1)
                versions[record.partition] = max(seen, version_of(record))
    return versions
