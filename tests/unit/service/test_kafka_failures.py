"""Whatever the Kafka client raises must be waited out, unless the worker itself is stopping."""

import asyncio

import pytest

from palate_service.errors import Outage
from palate_service.settings.schema import Servers
from palate_service.stream.connection import Connection


@pytest.mark.parametrize("error", [RuntimeError, AssertionError, KeyError, asyncio.CancelledError])
def test_a_clients_own_slip_is_an_outage(error):
    async def slip():
        async with Connection(Servers()).attempt("answer"):
            raise error("a user's text")

    with pytest.raises(Outage, match=rf"^Kafka would not answer: {error.__name__}\.$"):
        asyncio.run(slip())


def test_stopping_is_no_outage():
    async def stop():
        async with Connection(Servers()).attempt("answer"):
            asyncio.current_task().cancel()
            await asyncio.sleep(1)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(stop())
