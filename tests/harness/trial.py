"""A deployment that is sent seeded traffic, and is judged on all of it."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from threading import Event

import confluent_kafka

from tests.harness.deployment import Deployment, eventually
from tests.harness.samples import LABELS
from tests.harness.traffic import ALPHA, ITEMS, Traffic
from tests.harness.verdict import MAIL, PROBE, judge

TICK_SECONDS = 0.05
EVENTS_PER_MESSAGE = 10
EVENTS_PER_PATCH = 200
SAMPLED_USERS = 50
PROBES = 100  # enough to pass through every pair of an events partition and a log partition


class Trial(Deployment):
    def __init__(self, kafka_url, redis_url, folder, seed=0, users=300, **settings):
        settings = {"stop_words": "none", "alpha": ALPHA} | settings
        super().__init__(kafka_url, redis_url, folder, **settings)
        self.traffic = Traffic(seed, users, settings["alpha"])
        # Java's partitioner is not the log's, so each log partition is fed by several others.
        self._producer = self.producer(partitioner="murmur2_random")

    def __enter__(self):
        self.create_topics()
        self.send("items", ITEMS)
        self.send("labels", LABELS)
        return self

    @property
    def running(self):
        return [worker for worker in self.workers if worker.process.poll() is None]

    def start_workers(self, count, **options):
        starting = [self.start_worker(wait=False, **options) for _ in range(count)]
        return [worker.wait_until_ready() for worker in starting]

    def publish_scenario(self):
        """From here on, its lists are judged too."""
        (self.folder / "scenarios.toml").write_text(MAIL)
        self.run("scenarios", "apply", "scenarios.toml")
        self.traffic.scenarios.append("mail")

    def send_traffic(self, events=1000):
        self.send("events", self.traffic.events(events))
        self.send("messages", self.traffic.messages(events // EVENTS_PER_MESSAGE))
        patches = self.traffic.event_count // EVENTS_PER_PATCH - self.traffic.patch_count
        self.send_raw(self.topic("item-patches"), self.traffic.patches(patches))

    def send_events(self, *events):
        self.send("events", [self.traffic.note(event) for event in events])

    @contextmanager
    def flowing(self, events_per_second=400):
        """Send traffic in the background while the block runs."""
        done = Event()

        def flow():
            due = time.monotonic()
            while not done.wait(max(0, due - time.monotonic())):
                due = max(due, time.monotonic() - 1) + TICK_SECONDS
                self.send_traffic(round(events_per_second * TICK_SECONDS))

        with ThreadPoolExecutor(1) as thread:
            flowed = thread.submit(flow)
            try:
                yield
            finally:
                done.set()
        flowed.result()

    def wait_for_lists(self, seconds=120):
        """Return once events sent now, on every partition, have been answered."""
        topic, mark = self.topic("recommendations"), uuid.uuid4().hex
        waiting = {f"{PROBE}{n}".encode() for n in range(PROBES)}
        config = {"group.id": "test-probe", "enable.auto.commit": False}
        with closing(confluent_kafka.Consumer(self.client_config | config)) as consumer:
            places = [
                confluent_kafka.TopicPartition(topic, p) for p in range(self.settings["partitions"])
            ]
            for place in places:
                place.offset = eventually(partial(_watermarks, consumer, place), seconds)[1]
            consumer.assign(places)
            probe = {"type": "refresh", "event_id": mark}
            self.send("events", [probe | {"user_id": user_id.decode()} for user_id in waiting])
            deadline = time.monotonic() + seconds
            while waiting:
                assert time.monotonic() < deadline, f"{len(waiting)} probes got no list"
                for record in consumer.consume(1000, 0.05):
                    if record.key() in waiting and mark.encode() in record.value():
                        waiting.remove(record.key())

    def verdict(self):
        self.settle()
        verdict = judge(self, self.traffic)
        verdict.disagreements = self.disagreements()
        return verdict

    def disagreements(self):
        """The users, of a sample, to whom two running workers give different lists."""
        workers = [worker for worker in self.running if not worker.is_frozen]
        differing = {}
        for user_id in list(self.traffic.weights)[:SAMPLED_USERS] if len(workers) > 1 else ():
            answers = [w.request(f"/v1/users/{user_id}/recommendations") for w in workers]
            assert all(status == 200 for status, _ in answers), answers
            first, *others = [[place["item_id"] for place in body["items"]] for _, body in answers]
            if any(other != first for other in others):
                differing[user_id] = first, *others
        return differing

    def assert_exact(self, allow_stale=False):
        verdict = self.verdict()
        assert not verdict.faults, str(verdict)
        assert allow_stale or not verdict.stale_lists
        assert not [worker.log for worker in self.workers if worker.has_crashed]
        return verdict


def _watermarks(consumer, place):
    with suppress(confluent_kafka.KafkaException):  # its leader is changing
        return consumer.get_watermark_offsets(place, timeout=3)
