"""Following a topic, on real Kafka."""

import asyncio

from palate_service.monitoring.health import Health
from palate_service.process import until_first_ends
from palate_service.settings.schema import Servers
from palate_service.stream.cluster import Cluster
from palate_service.stream.follower import Follower, Replica


class Values(Replica):
    def __init__(self):
        self.values = []

    async def start_over(self, topic):
        return 0

    def apply(self, records):
        self.values += [record.value for record in records]


def test_no_record_is_applied_while_the_lock_is_held(kafka, deployment):
    """The blend is copied on a thread meanwhile, and must not change."""
    name, replica = deployment.topic("lessons"), Values()
    deployment.create_topic(name, 1)

    async def write_while_locked(follower):
        await follower.ready.wait()
        async with follower.lock:
            deployment.send_raw(name, [("key", b"value")])
            await asyncio.sleep(1)
            assert (replica.values, follower.position) == ([], 0)
        await follower.catch_up()

    async def follow():
        cluster = Cluster(Servers(kafka_url=kafka.url))
        follower = Follower(cluster, Health(), name, replica)
        await until_first_ends(follower.run(), write_while_locked(follower))
        await cluster.close()

    asyncio.run(follow())
    assert replica.values == [b"value"]
