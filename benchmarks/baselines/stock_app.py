"""A stock Faust app, set up for speed within what its documented settings allow."""

import asyncio
import os
from collections.abc import Callable

import faust
import uvloop

PREFIX = os.environ.get("PALATE_PREFIX", "")


def run(add_agents: Callable[[faust.App], None]) -> None:
    async def main() -> None:
        app = faust.App(
            f"{PREFIX}.baseline",
            broker=f"kafka://{os.environ['PALATE_KAFKA_URL']}",
            key_serializer="raw",
            value_serializer="raw",
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            producer_max_batch_size=900_000,
            broker_max_poll_records=2000,
        )
        add_agents(app)
        await app.start()
        await asyncio.Future()

    uvloop.run(main())
