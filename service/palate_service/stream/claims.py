"""Where a new owner starts reading a partition."""

import logging
from collections.abc import Collection

from palate.times import epoch_seconds
from palate_service.stream.agent import Claim
from palate_service.stream.cluster import Cluster, Topic
from palate_service.topics import Subscription

log = logging.getLogger("palate")


async def claim_partitions(
    cluster: Cluster,
    subscription: Subscription,
    topic: Topic,
    partitions: Collection[int],
    from_earliest: bool,
) -> dict[int, Claim]:
    commits = await cluster.commits(subscription.group, topic)
    spans = await cluster.spans(topic)
    start = subscription.source.start if subscription.source and not from_earliest else "earliest"
    # The first owner notes how many partitions there were: any added since are read whole.
    known = [int(note) for _, note in commits.values() if subscription.source and note]
    original_partitions = min(known, default=topic.partitions)

    claims = {}
    for partition in partitions:
        span = spans[partition]
        offset, note = commits.get(partition, (None, ""))
        if offset is None:
            if start == "earliest" or partition >= original_partitions:
                offset = span.earliest
            elif start != "latest":
                offset = await cluster.offset_at(topic, partition, epoch_seconds(start))
        elif offset < span.earliest:
            log.error(
                "Kafka dropped offsets %d to %d of %s, partition %d, before %s had read them.",
                *(offset, span.earliest - 1, topic.name, partition, subscription.group),
            )
        offset = span.end if offset is None else min(max(offset, span.earliest), span.end)
        if subscription.source:
            note = str(original_partitions)
        claims[partition] = Claim(span, offset, offset, note)
    return claims
