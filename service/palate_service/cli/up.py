"""`palate up`: Kafka, Redis and a worker, with their data in one folder."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import orjson

from palate_service.local.discovery import locking, write_urls
from palate_service.local.kafka import LocalKafka
from palate_service.local.redis import LocalRedis
from palate_service.local.server import Server, free_port
from palate_service.monitoring.health import Health
from palate_service.process import run_until_stopped, until_first_ends
from palate_service.settings.loading import settings_from
from palate_service.settings.schema import Http, Settings
from palate_service.stream.cluster import Cluster
from palate_service.topics import Topics
from palate_service.topics.provisioning import Provisioner

log = logging.getLogger("palate")


def up(values: dict[str, Any], data_dir: Path, with_worker: bool) -> None:
    settings_from(values)  # a bad setting is refused before anything starts
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), locking(data_dir), ExitStack() as stack:
        log.info("Starting Kafka and Redis, with their data in %s.", data_dir)
        # The last run's ports are kept if they are free, so that clients can reconnect.
        ports_file = data_dir / "ports.json"
        ports = orjson.loads(ports_file.read_bytes()) if ports_file.exists() else {}
        redis = stack.enter_context(LocalRedis(data_dir / "redis", ports.get("redis", 0)))
        kafka = stack.enter_context(LocalKafka(data_dir / "kafka", ports.get("kafka", 0)))
        ports_file.write_bytes(orjson.dumps({"redis": redis.port, "kafka": kafka.port}))

        own = {name: value for name, value in values.items() if not name.startswith("kafka_")}
        own |= {"kafka_url": kafka.url, "redis_url": redis.url, "replicas": 1}
        own.setdefault("http_port", free_port(Http().http_port))
        settings = settings_from(own)
        run_until_stopped(lambda: _run(settings, data_dir, [kafka, redis], with_worker))


async def _run(
    settings: Settings, data_dir: Path, servers: Sequence[Server], with_worker: bool
) -> None:
    await Health().retry("kafka", Provisioner(Cluster(settings.servers), Topics(settings)).run)
    write_urls(data_dir, settings.servers.kafka_url, settings.servers.redis_url)
    log.info("Kafka is at %s, Redis at %s.", settings.servers.kafka_url, settings.servers.redis_url)
    log.info("Other `palate` commands will find them. Ctrl-C stops everything.")
    if with_worker:
        from palate_service.app import create_app

        await until_first_ends(create_app(settings).run(), _watch(servers))
    else:
        await _watch(servers)


async def _watch(servers: Sequence[Server]) -> None:
    while True:
        for server in servers:
            server.check()
        await asyncio.sleep(0.5)
