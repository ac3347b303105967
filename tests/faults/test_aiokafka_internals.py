"""Palate's uses of aiokafka's private names. These fail if a new version changes them."""

import asyncio

import pytest

from palate_service.errors import Outage
from palate_service.settings.schema import Servers
from palate_service.stream.agent import Agent
from palate_service.stream.cluster import Cluster
from palate_service.stream.membership import Membership, MembershipLost
from palate_service.stream.publisher import Publisher
from tests.faults.faults import frozen


class Idle(Agent):
    def __init__(self, name):
        self.group = self.topic = name

    async def process(self, batch):
        raise NotImplementedError


@pytest.fixture
def topic(deployment):
    deployment.create_topic(name := deployment.topic("quiet"), 1)
    return name


async def joined(cluster, topic):
    member = await Membership.join(cluster, Idle(topic), lambda: asyncio.sleep(0))
    assert await member.partitions() == [0]
    member.reader.seek({0: 0})
    assert await member.fetch() == {}
    return member


@pytest.mark.parametrize(
    "task_of",
    [lambda client: client._fetcher._fetch_task, lambda c: c._coordinator._coordination_task],
    ids=["fetching", "coordination"],
)
def test_a_member_notices_the_death_of_its(kafka, topic, task_of):
    async def fetch_around_the_death():
        member = await joined(Cluster(Servers(kafka_url=kafka.url)), topic)
        task_of(member._consumer).cancel()
        await asyncio.wait([task_of(member._consumer)])
        with pytest.raises(MembershipLost):
            await member.fetch()
        await member.leave()

    asyncio.run(fetch_around_the_death())


def test_clients_of_a_frozen_broker_close_and_leave_nothing_running(kafka, topic):
    async def close_while_frozen():
        cluster = Cluster(Servers(kafka_url=kafka.url))
        member, publisher = await joined(cluster, topic), Publisher(cluster)
        await publisher.publish(topic, {0: [(None, b"first", [])]})
        assert await cluster.ends(await cluster.topic(topic)) == [1]
        with frozen(kafka):
            sending = asyncio.create_task(publisher.publish(topic, {0: [(None, b"second", [])]}))
            await asyncio.sleep(0.1)
            await asyncio.wait_for(
                asyncio.gather(member.leave(), publisher.close(), cluster.close()), 15
            )
            with pytest.raises(Outage, match="ProducerClosed"):
                await sending
            await asyncio.sleep(0.1)
            assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(close_while_frozen())
