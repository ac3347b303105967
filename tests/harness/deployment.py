"""Palate under its own prefix, driven from outside: processes, HTTP and confluent-kafka."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid

import confluent_kafka
import psutil
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)

PALATE = [sys.executable, "-m", "palate_service"]
START_SECONDS = 180  # on a busy machine


def eventually(check, seconds=30):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(0.05)
    return value


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PALATE_")}
    return inherited | {f"PALATE_{name.upper()}": str(value) for name, value in settings.items()}


class WorkerProcess:
    def __init__(self, command, env, folder):
        self._log_file = folder / f"worker-{uuid.uuid4().hex[:8]}.log"
        with self._log_file.open("wb") as log:
            self.process = subprocess.Popen(command, env=env, cwd=folder, stdout=log, stderr=log)

    @property
    def log(self):
        return self._log_file.read_text()

    @property
    def url(self):
        def announced():
            assert self.process.poll() is None, self.log
            return re.search(r"API at (\S+)", self.log)

        return eventually(announced, 60)[1]

    def request(self, path, body=None, method=None, headers=None):
        """The status, and the body: parsed if it is JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = ({"Content-Type": "application/json"} if data else {}) | (headers or {})
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            response = urllib.request.urlopen(request, timeout=30)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            text = response.read().decode()
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.loads(text) if is_json else text

    @property
    def has_crashed(self):
        """Whether it has logged a traceback, other than an outage's in the debug log."""
        entries = re.split(r"\n(?=\d{4}-\d\d-\d\d )", self.log)
        is_fatal = "Traceback" in entries[-1] and self.process.poll() == 1
        return is_fatal or any("Traceback" in e and " DEBUG " not in e[:40] for e in entries)

    @property
    def is_frozen(self):
        return psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED

    def is_ready(self):
        return self.request("/health/ready")[0] == 200

    def wait_until_ready(self):
        eventually(self.is_ready, START_SECONDS)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.send_signal(signal.SIGCONT)
        return self.process.wait(30)


class Deployment:
    shows_logs = True

    def __init__(self, kafka_url, redis_url, folder, **settings):
        self.folder = folder
        self.settings = {
            "kafka_url": kafka_url,
            "redis_url": redis_url,
            "prefix": f"t{uuid.uuid4().hex[:8]}",
            "partitions": 3,
            "http_port": 0,
        } | settings
        self.client_config = {"bootstrap.servers": kafka_url, "log_level": 0}
        self.client_config["reconnect.backoff.max.ms"] = 500
        self.client_config["topic.metadata.refresh.interval.ms"] = 2000  # a leader may be frozen
        self.client_config["enable.sparse.connections"] = False
        self.admin = AdminClient(self.client_config)
        self.workers = []
        self._producer = self.producer()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.stop(signal.SIGKILL)
            if self.shows_logs:
                print(worker.log)  # pytest shows it if the test failed

    def topic(self, name):
        return f"{self.settings['prefix']}.{name}"

    def producer(self, **config):
        return confluent_kafka.Producer(self.client_config | {"enable.idempotence": True} | config)

    def create_topic(self, name, partitions, config=None):
        self.admin.create_topics([NewTopic(name, partitions, -1, config=config or {})])[
            name
        ].result()
        eventually(lambda: name in self.admin.list_topics(timeout=10).topics)

    def create_topics(self):
        """As an administrator would."""
        for plan in json.loads(self.run("topics", "--json").stdout):
            self.create_topic(plan["name"], plan["partitions"], plan["config"])

    def delete_topic(self, name):
        self.admin.delete_topics([name])[name].result()
        eventually(lambda: name not in self.admin.list_topics(timeout=10).topics)

    def drop_records(self, name):
        """Empty one of Palate's topics as retention would. Gives the sum of its end offsets."""
        topic, end = self.topic(name), confluent_kafka.OFFSET_END
        partitions = self.admin.list_topics(topic, timeout=30).topics[topic].partitions
        places = [confluent_kafka.TopicPartition(topic, number, end) for number in partitions]
        return sum(
            done.result().low_watermark for done in self.admin.delete_records(places).values()
        )

    def configure(self, name, config):
        """Change the settings of one of Palate's topics."""
        wanted = {key: str(value) for key, value in config.items()}
        entries = [
            ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
            for key, value in wanted.items()
        ]
        topic = ConfigResource("topic", self.topic(name), incremental_configs=entries)
        self.admin.incremental_alter_configs([topic])[topic].result()

        def broker_knows():
            found = self.admin.describe_configs([topic])[topic].result()
            return all(found[key].value == value for key, value in wanted.items())

        eventually(broker_knows)

    def start_worker(self, wait=True, command=(*PALATE, "worker"), **settings):
        worker = WorkerProcess(command, environment(**self.settings | settings), self.folder)
        self.workers.append(worker)
        return worker.wait_until_ready() if wait else worker

    def run(self, *arguments, check=True, stdin=None):
        done = subprocess.run(
            [*PALATE, *map(str, arguments)],
            env=environment(**self.settings),
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def settle(self, seconds=120):
        return json.loads(self.run("status", "--wait", "--json", "--timeout", seconds).stdout)

    def send_raw(self, topic, pairs, producer=None):
        """Send (key, value) pairs. A value that is not bytes or None goes as JSON."""
        producer = self._producer if producer is None else producer
        failures = []
        for key, value in pairs:
            data = value if value is None or isinstance(value, bytes) else json.dumps(value)
            while len(producer) > 50_000:
                producer.poll(0.01)
            producer.produce(topic, data, key, on_delivery=lambda e, _: e and failures.append(e))
        assert producer.flush(120) == 0
        assert not failures

    def send(self, name, records):
        """Send the contract's records, with their proper keys unless they have a `key`."""
        self.send_raw(self.topic(name), ((_key(name, record), record) for record in records))

    def read(self, name):
        """Every record that one of Palate's topics holds now."""
        topic = self.topic(name)
        config = {"group.id": "test-reader", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        config |= {"enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
        consumer = confluent_kafka.Consumer(self.client_config | config)
        try:
            unread = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
            beginning = confluent_kafka.OFFSET_BEGINNING
            consumer.assign([confluent_kafka.TopicPartition(topic, p, beginning) for p in unread])
            while unread:
                record = consumer.poll(30)
                assert record is not None, f"{topic} stopped answering"
                if not record.error():
                    yield record
                elif record.error().code() == confluent_kafka.KafkaError._PARTITION_EOF:
                    unread.discard(record.partition())
        finally:
            consumer.close()

    def published(self, name):
        """How many records a topic has ever been given."""
        topic = self.topic(name)
        partitions = self.admin.list_topics(topic, timeout=30).topics[topic].partitions
        wanted = {confluent_kafka.TopicPartition(topic, p): OffsetSpec.latest() for p in partitions}
        return sum(end.result().offset for end in self.admin.list_offsets(wanted).values())

    def latest(self, name):
        """The last value of each key, as compaction would leave them."""
        values = {record.key().decode(): record.value() for record in self.read(name)}
        return {key: value and json.loads(value) for key, value in values.items()}

    def lists(self):
        return self.latest("recommendations")

    def tags(self):
        return [json.loads(record.value()) for record in self.read("tags")]

    def dead_letters(self):
        return [
            {name: value.decode() for name, value in record.headers()}
            | {"key": record.key(), "value": record.value()}
            for record in self.read("dead-letters")
        ]


def _key(name, record):
    if "key" in record:
        return record["key"]
    if name == "labels":
        return f"{record.get('model', 'default')}:{record['message_id']}"
    return str(record[{"items": "item_id", "events": "user_id", "messages": "message_id"}[name]])
