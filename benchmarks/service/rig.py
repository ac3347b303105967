"""Real servers and one worker, with meters on them."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import psutil
from confluent_kafka import Consumer, TopicPartition
from redis import Redis

from benchmarks.workload import DATA
from palate.recommend.users.events import WeighedEvent, weigh
from palate.records import Event, InputRecord
from palate_service.client.inputs import keyed
from palate_service.local.kafka import LocalKafka
from palate_service.local.redis import LocalRedis
from palate_service.settings.schema import Settings
from palate_service.stream.records import now_ms, partition_of
from palate_service.topics import event_log
from tests.harness.deployment import Deployment, WorkerProcess, environment

ROOT = Path(__file__).parents[2]
PARTITIONS = Settings().partitions
EVENTS_PER_LOG_RECORD = 20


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
    def __init__(self, deployment: Deployment, redis: LocalRedis, kafka: LocalKafka) -> None:
        self.deployment, self.partitions = deployment, deployment.settings["partitions"]
        self.redis = Redis.from_url(redis.url)
        self._servers = psutil.Process(redis.pid), psutil.Process(kafka.pid)
        # Small batches, as a live stream arrives.
        self.producer = deployment.producer(**{"batch.num.messages": 100})

    def send(self, name: str, records: Iterable[InputRecord]) -> None:
        pairs = ((key, msgspec.json.encode(record)) for key, record in map(keyed, records))
        self.deployment.send_raw(self.deployment.topic(name), pairs, self.producer)

    def log(self, events: Iterable[Event]) -> None:
        """Write straight to the event log, as the intake would have, which is far quicker."""
        topic, betas = self.deployment.topic("event-log"), Settings().betas
        source_id, now = str(time.time_ns()), now_ms()
        waiting: dict[int, list[WeighedEvent]] = defaultdict(list)

        def write(number: int) -> None:
            held = event_log.FORMAT, self.partitions, source_id, betas.alpha, 0, waiting.pop(number)
            while len(self.producer) > 10_000:
                self.producer.poll(0.01)
            value = msgspec.msgpack.encode(event_log.LogRecord(*held))
            self.producer.produce(topic, value, partition=number)

        for offset, event in enumerate(events):
            number = partition_of(event.user_id.encode(), self.partitions)
            waiting[number].append(weigh(event, betas, 0, offset, now))
            if len(waiting[number]) == EVENTS_PER_LOG_RECORD:
                write(number)
        for number in list(waiting):
            write(number)
        assert self.producer.flush(120) == 0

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
        consumer = self._consumer("meter")
        consumer.assign(self._ends(consumer, "recommendations"))
        return consumer

    def skip_to_the_end(self, group: str, name: str) -> None:
        """As if an agent had processed all of this topic."""
        with closing(self._consumer(self.deployment.topic(group))) as consumer:
            consumer.commit(offsets=self._ends(consumer, name), asynchronous=False)

    def clocks(self, worker: WorkerProcess) -> list[float]:
        """The CPU-seconds of the worker, Redis and Kafka, and then the time."""
        assert worker.process.poll() is None, worker.log
        # Redis's children rewrite its append-only file.
        servers = (sum(server.cpu_times()[:4]) for server in self._servers)
        return [sum(psutil.Process(worker.process.pid).cpu_times()[:2]), *servers, time.monotonic()]

    def read_meters(self, worker: WorkerProcess, output: str) -> Reading:
        outputs = self.deployment.published(output)
        own, redis, _, seconds = self.clocks(worker)
        return Reading(outputs, own + redis, seconds)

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

    def _consumer(self, group: str) -> Consumer:
        config = {"group.id": group, "enable.auto.commit": False, "socket.nagle.disable": True}
        return Consumer(self.deployment.client_config | config)

    def _ends(self, consumer: Consumer, name: str) -> list[TopicPartition]:
        partitions = [
            TopicPartition(self.deployment.topic(name), p) for p in range(self.partitions)
        ]
        for partition in partitions:
            partition.offset = consumer.get_watermark_offsets(partition)[1]
        return partitions


class Servers:
    def __init__(self, kafka: LocalKafka, folder: Path) -> None:
        self._kafka, self._folder = kafka, folder

    @contextmanager
    def rig(self, **settings: object) -> Iterator[Rig]:
        """New topics and an empty Redis, with the default number of partitions unless set."""
        with (
            TemporaryDirectory(dir=self._folder) as folder,
            LocalRedis(Path(folder)) as redis,
        ):
            settings = {"partitions": PARTITIONS} | settings
            deployment = Deployment(self._kafka.url, redis.url, Path(folder), **settings)
            try:
                deployment.create_topics()
                yield Rig(deployment, redis, self._kafka)
            finally:
                for worker in deployment.workers:
                    worker.process.kill()
                    worker.process.wait()


@contextmanager
def servers() -> Iterator[Servers]:
    with TemporaryDirectory() as folder, LocalKafka(Path(folder) / "kafka") as kafka:
        yield Servers(kafka, Path(folder))
