import asyncio

from palate_service.settings.schema import Servers
from palate_service.store.connection import RedisConnection
from palate_service.store.workers import WorkerRegistry, WorkerReport


def test_a_wait_that_times_out_names_a_starting_worker_before_the_lag(deployment):
    async def announce(report):
        async with RedisConnection(Servers(redis_url=deployment.settings["redis_url"])) as redis:
            while True:
                await WorkerRegistry(redis, deployment.settings["prefix"]).announce(report)
                await asyncio.sleep(0.5)

    async def wait():
        starting = WorkerReport("w", "", ["Loading compiled code."], {}, 0, True, {}, True)
        announcing = asyncio.create_task(announce(starting))
        done = await asyncio.to_thread(
            deployment.run, "status", "--wait", "--timeout", 0, check=False
        )
        announcing.cancel()
        return done.stderr

    deployment.create_topics()
    deployment.send("events", [{"user_id": "ann", "type": "refresh"}])
    assert asyncio.run(wait()).endswith("Not caught up after 0 s. w: Loading compiled code.\n")
