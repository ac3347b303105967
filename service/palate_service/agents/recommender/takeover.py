"""Working out where a newly assigned log partition stands.

Three things may each be ahead of the others: the offset in Redis, the offset committed to Kafka,
and the version last published. The log is read from the lower of the first two, and nothing is
published until it reaches the highest of all three.
"""

import logging
from collections.abc import Collection

from palate.recommend.users import Users
from palate_service.agents.recommender.partition import Partition
from palate_service.context import Context
from palate_service.store.profiles import Head, decode_head
from palate_service.stream.agent import Assignment
from palate_service.stream.cluster import Topic
from palate_service.stream.reader import read_topic
from palate_service.stream.records import number_in_header
from palate_service.topics import VERSION
from palate_service.topics.event_log import check_partition_count

# A frozen worker's stale lists may lie on top of the newest.
TAIL_RECORDS = 1000

log = logging.getLogger("palate")


async def take_over(context: Context, assignment: Assignment) -> dict[int, Partition]:
    topic = assignment.topic
    stored = await context.profiles.heads(assignment.spans)
    published = await _published_versions(context, assignment.spans)
    # Asked last, because the last owner may still be at work: the log's end must cover the rest.
    spans = await context.cluster.spans(topic)
    partitions = {}
    for number, committed in assignment.resume_offsets().items():
        head = _head_for(topic, stored[number])
        earliest, end = spans[number]
        note_lost_records(context, topic, number, head, earliest)
        head.offset = min(head.offset, end)
        head.heal_until = min(max(head.offset, committed, published.get(number, -1) + 1), end)
        head.may_lack_users |= not stored[number] and number in published
        if head.offset < head.heal_until:
            log.warning(
                "Redis is behind on partition %d. Healing it from offsets %d to %d of %s.",
                *(number, head.offset, head.heal_until - 1, topic.name),
            )
        partitions[number] = Partition(stored[number], head, committed)
    await context.profiles.save({number: p.change(Users()) for number, p in partitions.items()})
    return partitions


def note_lost_records(
    context: Context, topic: Topic, partition: int, head: Head, first: int
) -> None:
    """Move the head up to the first offset that Kafka has, if it is below."""
    if head.offset < first:
        log.error(
            "Redis lacks offsets %d to %d of %s, partition %d, and Kafka no longer has them. "
            "Profiles there go on without those events. A longer retention would prevent this.",
            *(head.offset, first - 1, topic.name, partition),
        )
        context.metrics.lost_log_records.inc(first - head.offset)
        head.offset, head.may_lack_users = first, True


def _head_for(topic: Topic, stored: bytes) -> Head:
    head = decode_head(stored) or Head(topic.id, topic.partitions)
    check_partition_count(topic, head.partitions)
    if head.log_id != topic.id:
        log.warning("%s was re-created. Profiles are kept, and versions start again.", topic.name)
        head.log_id, head.offset, head.may_lack_users = topic.id, 0, True
    return head


async def _published_versions(context: Context, partitions: Collection[int]) -> dict[int, int]:
    versions: dict[int, int] = {}
    lists = context.topics.recommendations
    async for record in read_topic(context.cluster, lists, partitions, last=TAIL_RECORDS):
        if (version := number_in_header(record, VERSION)) is not None:
            versions[record.partition] = max(version, versions.get(record.partition, 0))
    return versions
