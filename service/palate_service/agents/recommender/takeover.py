"""Working out where a newly assigned log partition stands.

Three things may each be ahead of the others: the offset in Redis, the offset committed to Kafka,
and the version last published. The log is read from the lower of the first two, and nothing is
published until it reaches the highest of all three.
"""

import asyncio
import logging
from collections.abc import Collection

from palate.recommend.lists.scenarios import DEFAULT_SCENARIO
from palate.recommend.users.applying import Users
from palate_service.agents.recommender.partition import Partition
from palate_service.context import Context
from palate_service.errors import Outage
from palate_service.store.profiles import Checkpoint, decode_checkpoint
from palate_service.stream.agent import Assignment
from palate_service.stream.cluster import Topic
from palate_service.stream.reader import read_topic
from palate_service.stream.records import number_in_header
from palate_service.topics import VERSION
from palate_service.topics.event_log import check_partition_count

# How far back to look for the last version, as a frozen worker's stale lists may follow it.
TAIL_RECORDS = 1000

log = logging.getLogger("palate")


async def take_over(context: Context, assignment: Assignment) -> dict[int, Partition]:
    topic = assignment.topic
    # With old scenarios, a `forget` could miss a topic that the last owner published to.
    await context.scenario_replica.follower.catch_up()
    stored = await context.profiles.checkpoints(assignment.ranges)
    published = await _published_versions(context, assignment.ranges)
    # Asked last, because the last owner may still be at work: the log's end must cover the rest.
    ranges = await context.cluster.offset_ranges(topic)
    partitions = {}
    for number, committed in assignment.resume_offsets().items():
        checkpoint = _checkpoint_for(topic, stored[number])
        earliest, end = ranges[number]
        note_lost_records(context, topic, number, checkpoint, earliest)
        checkpoint.offset = min(checkpoint.offset, end)
        checkpoint.heal_until = min(
            max(checkpoint.offset, committed, published.get(number, -1) + 1), end
        )
        checkpoint.may_lack_users |= not stored[number] and number in published
        if checkpoint.offset < checkpoint.heal_until:
            log.warning(
                "Redis is behind on partition %d. Healing it from offsets %d to %d of %s.",
                *(number, checkpoint.offset, checkpoint.heal_until - 1, topic.name),
            )
        partitions[number] = Partition(stored[number], checkpoint, committed)
    await context.profiles.save({number: p.change(Users()) for number, p in partitions.items()})
    return partitions


def note_lost_records(
    context: Context, topic: Topic, partition: int, checkpoint: Checkpoint, first: int
) -> None:
    """Move the checkpoint up to the first offset that Kafka has, if it is below."""
    if checkpoint.offset < first:
        log.error(
            "Redis lacks offsets %d to %d of %s, partition %d, and Kafka no longer has them. "
            "Profiles there go on without those events. A longer retention would prevent this.",
            *(checkpoint.offset, first - 1, topic.name, partition),
        )
        context.metrics.lost_log_records.inc(first - checkpoint.offset)
        checkpoint.offset, checkpoint.may_lack_users = first, True


def _checkpoint_for(topic: Topic, stored: bytes) -> Checkpoint:
    checkpoint = decode_checkpoint(stored) or Checkpoint(topic.id, topic.partitions)
    check_partition_count(topic, checkpoint.partitions)
    if checkpoint.log_id != topic.id:
        log.warning("%s was re-created. Profiles are kept, and versions start again.", topic.name)
        checkpoint.log_id, checkpoint.offset, checkpoint.may_lack_users = topic.id, 0, True
    return checkpoint


async def _published_versions(context: Context, partitions: Collection[int]) -> dict[int, int]:
    versions: dict[int, int] = {}

    async def read(scenario: str) -> None:
        topic = context.topics.lists(scenario)
        try:
            async for record in read_topic(context.cluster, topic, partitions, last=TAIL_RECORDS):
                if (version := number_in_header(record, VERSION)) is not None:
                    versions[record.partition] = max(version, versions.get(record.partition, 0))
        except Outage as outage:
            if scenario == DEFAULT_SCENARIO:
                raise
            context.list_topics.pause(scenario, str(outage))

    await asyncio.gather(*map(read, context.list_topics.targets))
    return versions
