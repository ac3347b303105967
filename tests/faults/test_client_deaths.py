"""aiokafka's background tasks can die and leave a consumer that looks idle."""

import asyncio

import pytest

from palate_service.errors import Outage
from palate_service.settings.schema import Servers
from palate_service.stream.agent import Pace
from palate_service.stream.connection import Connection
from palate_service.stream.membership import Membership
from palate_service.topics import Subscription


@pytest.mark.parametrize(
    "task_of",
    [lambda client: client._fetcher._fetch_task, lambda c: c._coordinator._coordination_task],
    ids=["fetching", "coordination"],
)
def test_a_member_notices_the_death_of_its(deployment, kafka, task_of):
    async def fetch_around_the_death():
        connection, subscription = (
            Connection(Servers(kafka_url=kafka.url)),
            Subscription(name, name),
        )
        member = Membership(connection, subscription, Pace(), lambda: asyncio.sleep(0))
        try:
            await member.join()
            assert await member.assignment() == [0]
            assert await member.fetch({}) == {}
            task_of(member._consumer).cancel()
            await asyncio.wait([task_of(member._consumer)])
            with pytest.raises(Outage):
                await member.fetch({})
        finally:
            await member.leave()

    deployment.create_topic(name := deployment.topic("quiet"), 1)
    asyncio.run(fetch_around_the_death())
