"""Writing to the event log, on real Kafka."""

import asyncio

from palate.recommend.users.events import Action, WeighedEvent
from palate_service.settings.schema import Servers
from palate_service.stream.cluster import Cluster
from palate_service.stream.publisher import Publisher
from palate_service.stream.reader import read_topic
from palate_service.topics.event_log import EventLog, decode


def test_a_record_written_just_after_the_log_is_re_created_names_the_new_log(kafka, deployment):
    """Or it would pass for a copy, and its merges and impressions would go no further."""
    name, events = deployment.topic("event-log"), [WeighedEvent(Action.REPUBLISH, "ann")]
    deployment.create_topic(name, 1)

    async def write_around_the_change():
        cluster = Cluster(Servers(kafka_url=kafka.url))
        log, publisher = EventLog(cluster, name), Publisher(cluster)
        await log.append(publisher, events)
        await publisher.close()
        deployment.delete_topic(name)
        deployment.create_topic(name, 1)
        await asyncio.sleep(0.1)
        await log.append(publisher, events)
        named = [decode(record).log_id async for record in read_topic(cluster, name)]
        assert named == [(await cluster.topic(name)).id]
        await publisher.close()
        await cluster.close()

    asyncio.run(write_around_the_change())
