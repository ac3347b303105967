"""Kafka's failures are waited out. A bug is not, and nor is the worker's own stop."""

import asyncio

import pytest
from aiokafka.errors import KafkaError, NotLeaderForPartitionError

from palate_service.errors import Outage
from palate_service.settings.schema import Servers
from palate_service.stream.connection import Connection


@pytest.mark.parametrize("error", [KafkaError, NotLeaderForPartitionError, asyncio.CancelledError])
def test_a_clients_failure_is_an_outage(error):
    async def slip():
        async with Connection(Servers()).attempt("answer"):
            raise error("a user's text")

    with pytest.raises(Outage, match=rf"^Kafka would not answer: {error.__name__}\.$"):
        asyncio.run(slip())


@pytest.mark.parametrize("error", [TypeError, AssertionError, KeyError, MemoryError])
def test_a_bug_is_no_outage(error):
    async def slip():
        async with Connection(Servers()).attempt("answer"):
            raise error

    with pytest.raises(error):
        asyncio.run(slip())


def test_stopping_is_no_outage():
    async def stop():
        async with Connection(Servers()).attempt("answer"):
            asyncio.current_task().cancel()
            await asyncio.sleep(1)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(stop())
