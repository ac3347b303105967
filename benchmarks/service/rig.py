"""Real servers and one worker, with meters on them."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import psutil
from confluent_kafka import Consumer, TopicPartition
from redis import Redis

from benchmarks.workload import DATA
from palate.records import InputRecord
from palate_service.client.inputs import keyed
from palate_service.local.kafka import LocalKafka
from palate_service.local.redis import LocalRedis
from palate_service.settings.schema import Settings
from tests.harness.deployment import Deployment, WorkerProcess, environment

ROOT = Path(__file__).parents[2]
PARTITIONS = Settings().partitions


class Reading(NamedTuple):
    outputs: int
    cpu_seconds: float  # the worker's plus Redis's
    seconds: float

    def since(self, start: "Reading") -> "Reading":
        return Reading(*(now - then for now, then in zip(self, start, strict=True)))

    @property
    def per_cpu_second(self) -> float:
        return self.outputs / self.cpu_seconds


class Rig:
    def __init__(self, deployment: Deployment, redis: LocalRedis) -> None:
        self.deployment = deployment
        self.redis = Redis.from_url(redis.url)
        self._redis_process = psutil.Process(redis.pid)
        # Small batches, as a live stream arrives.
        self._producer = deployment.producer(**{"batch.num.messages": 100})

    def send(self, name: str, records: Iterable[InputRecord]) -> None:
        pairs = ((key, msgspec.json.encode(record)) for key, record in map(keyed, records))
        self.deployment.send_raw(self.deployment.topic(name), pairs, self._producer)

    def start_baseline(self, module: str, *arguments: object) -> WorkerProcess:
        command = [sys.executable, "-m", f"benchmarks.baselines.{module}", *map(str, arguments)]
        env = environment(**self.deployment.settings) | {
            "PYTHONPATH": str(ROOT),
            "PALATE_DATA": str(DATA),
            "OPENBLAS_NUM_THREADS": "1",
        }
        self.deployment.workers.append(WorkerProcess(command, env, self.deployment.folder))
        return self.deployment.workers[-1]

    def consumer_at_the_end(self) -> Consumer:
        """A reader of the lists that are published from now on."""
        config = {"group.id": "meter", "enable.auto.commit": False, "socket.nagle.disable": True}
        consumer = Consumer(self.deployment.client_config | config)
        topic = self.deployment.topic("recommendations")
        partitions = [TopicPartition(topic, p) for p in range(PARTITIONS)]
        for partition in partitions:
            partition.offset = consumer.get_watermark_offsets(partition)[1]
        consumer.assign(partitions)
        return consumer

    def read_meters(self, worker: WorkerProcess, output: str) -> Reading:
        assert worker.process.poll() is None, worker.log
        outputs = self.deployment.published(output)
        # Redis's children rewrite its append-only file.
        times = [
            *psutil.Process(worker.process.pid).cpu_times()[:2],
            *self._redis_process.cpu_times()[:4],
        ]
        return Reading(outputs, sum(times), time.monotonic())

    def wait_for(
        self, worker: WorkerProcess, output: str, is_done: Callable[[Reading], bool]
    ) -> Reading:
        deadline = time.monotonic() + 900
        while not is_done(reading := self.read_meters(worker, output)):
            assert time.monotonic() < deadline, worker.log
            time.sleep(0.05)
        return reading

    def wait_until_drained(self, worker: WorkerProcess) -> Reading:
        """The meters when the last list came out: idle work afterwards is not counted."""
        last = self.read_meters(worker, "recommendations")
        while True:
            time.sleep(0.05)
            reading = self.read_meters(worker, "recommendations")
            if reading.outputs > last.outputs:
                last = reading
            elif reading.seconds > last.seconds + 1:
                self.deployment.settle(900)
                if self.deployment.published("recommendations") == last.outputs:
                    return last


class Servers:
    def __init__(self, kafka: LocalKafka, folder: Path) -> None:
        self._kafka, self._folder = kafka, folder

    @contextmanager
    def rig(self, **settings: object) -> Iterator[Rig]:
        """New topics and an empty Redis, with the default number of partitions."""
        with (
            TemporaryDirectory(dir=self._folder) as folder,
            LocalRedis(Path(folder)) as redis,
        ):
            deployment = Deployment(
                self._kafka.url, redis.url, Path(folder), partitions=PARTITIONS, **settings
            )
            try:
                deployment.create_topics()
                yield Rig(deployment, redis)
            finally:
                for worker in deployment.workers:
                    worker.process.kill()
                    worker.process.wait()


@contextmanager
def servers() -> Iterator[Servers]:
    with TemporaryDirectory() as folder, LocalKafka(Path(folder) / "kafka") as kafka:
        yield Servers(kafka, Path(folder))
