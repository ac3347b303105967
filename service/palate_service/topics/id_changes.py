"""Refusing a topic of events whose id has changed while its records stayed.

A replayed event is known by its topic's id, partition and offset. Under a new id, as after a move
to another cluster, every event that the topic still holds would apply again.
"""

from collections.abc import Mapping

from palate_service.errors import UserError
from palate_service.stream.cluster import Cluster, NoSuchTopic, Topic
from palate_service.stream.reader import read_topic
from palate_service.topics import Topics, event_log


async def refuse_if_older_records_remain(
    cluster: Cluster, group: str, topic: Topic, last_times: Mapping[int, int]
) -> None:
    """`last_times` gives the time of the last event read under the old id, by partition."""
    if last := max(last_times.values(), default=0):
        ranges, newer = (
            await cluster.offset_ranges(topic),
            await cluster.offsets_at(topic, last + 1),
        )
        for number in last_times:
            if newer[number] != ranges[number].earliest < ranges[number].end:
                raise _refusal(cluster, group, topic)


async def refuse_if_copied(cluster: Cluster, topics: Topics) -> None:
    """A copied log has no commits under its present id, and holds events of unknown topics."""
    log = await cluster.topic(topics.log)
    commits = await cluster.commits(topics.recommender.group, log)
    if any(commit.topic_id == log.id for commit in commits.values()):
        return
    inputs = {}
    for subscription in topics.intakes:
        try:
            inputs[subscription.group] = await cluster.topic(subscription.topic)
        except NoSuchTopic:
            continue
    last = [record async for record in read_topic(cluster, log.name, last=100)]
    seen = {event_log.decode_or_empty(record).source_id for record in last}
    if seen <= {"", log.id, *(topic.id for topic in inputs.values())}:
        return
    for group, topic in inputs.items():
        commits = await cluster.commits(group, topic)
        for number, (earliest, end) in enumerate(await cluster.offset_ranges(topic)):
            if earliest < end and not (number in commits and commits[number].is_on(topic)):
                raise _refusal(cluster, group, topic)


def _refusal(cluster: Cluster, group: str, topic: Topic) -> UserError:
    return UserError(
        f"{topic.name} has a new topic id, and may hold events that applied under its old one. "
        "Say where to go on from: kafka-consumer-groups --bootstrap-server "
        f"{cluster.connection.address} --group {group} --topic {topic.name} --reset-offsets "
        "--execute, with --to-latest if all were applied, --to-earliest if none were, or "
        "--shift-by 0 to keep the group's offsets."
    )
