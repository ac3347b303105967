"""Other kinds of Kafka than the one that `palate up` runs."""

import os
import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from signal import SIGKILL

from confluent_kafka import ElectionType
from confluent_kafka.admin import AdminClient

from palate_service.local.kafka import LocalKafka
from palate_service.local.kafka_install import java, kafka_classpath
from palate_service.local.server import LOOPBACK, Server, free_port
from tests.harness.deployment import eventually

# A broker that lives for minutes spends more on optimising itself than it gains.
os.environ.setdefault("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")

LAST_WITH_ZOOKEEPER = "3.9.1"
REPLICATED = {
    "default.replication.factor": "3",
    "offsets.topic.replication.factor": "3",
    "offsets.topic.num.partitions": "3",
    "transaction.state.log.replication.factor": "3",
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.dedupe.buffer.size": str(32 << 20),
}


def at_once(action, things):
    with ThreadPoolExecutor(len(things)) as threads:
        return list(threads.map(action, things))


class Brokers(list):
    """Broker `n` has the id `n + 1`."""

    @property
    def url(self):
        return ",".join(f"{LOOPBACK}:{broker.port}" for broker in self)

    def admin(self):
        return AdminClient({"bootstrap.servers": self.url, "log_level": 0})

    def partitions(self):
        topics = self.admin().list_topics(timeout=30).topics.values()
        return [partition for topic in topics for partition in topic.partitions.values()]

    def wait_until_whole(self):
        """Until every replica is in sync, and each broker leads its share again."""
        eventually(self._is_whole, 120)

    def _is_whole(self):
        # A broker that was frozen still reports the state from before, so every one is asked.
        partitions = [p for broker in self for p in Brokers([broker]).partitions()]
        if any(len(p.isrs) < len(p.replicas) for p in partitions):
            return False
        if all(p.leader == p.replicas[0] for p in partitions):
            return True
        admin = self.admin()
        admin.elect_leaders(ElectionType.PREFERRED).result()
        return False


@contextmanager
def _running(brokers):
    try:
        at_once(lambda broker: broker.start(), brokers)  # none starts without a quorum
        eventually(lambda: len(brokers.admin().list_topics(timeout=60).brokers) == len(brokers), 60)
        yield brokers
    finally:
        at_once(lambda broker: broker.stop(SIGKILL), brokers)


def kafka_cluster(folder, properties=None):
    """Three brokers, each of them a controller too."""
    ports, cluster_id = {n: (free_port(), free_port()) for n in (1, 2, 3)}, uuid.uuid4()
    voters = ",".join(f"{n}@{LOOPBACK}:{controller}" for n, (_, controller) in ports.items())

    def broker(number):
        port, controller = ports[number]
        listeners = f"LOCAL://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{controller}"
        own = {"node.id": number, "controller.quorum.voters": voters}
        own |= {"listeners": listeners, "advertised.listeners": listeners}
        own |= REPLICATED | (properties or {})
        return LocalKafka(folder / f"broker-{number}", port, own, cluster_id=cluster_id)

    return _running(Brokers(at_once(broker, ports)))


@contextmanager
def zookeeper_cluster(folder, size, properties):
    run = [java(), "-Xmx512m", "-cp", kafka_classpath(LAST_WITH_ZOOKEEPER)]
    keeper_port = free_port()

    def server(name, main, port, config):
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / "config").write_text("".join(f"{k}={v}\n" for k, v in config.items()))
        return Server(name, [*run, main, "config"], folder / name, port)

    def broker(number):
        port = free_port()
        config = {"broker.id": number, "listeners": f"PLAINTEXT://{LOOPBACK}:{port}"}
        config |= {"log.dirs": "data", "zookeeper.connect": f"{LOOPBACK}:{keeper_port}"}
        return server(f"broker-{number}", "kafka.Kafka", port, config | properties)

    config = {"dataDir": "./data", "clientPort": keeper_port, "clientPortAddress": LOOPBACK}
    config["admin.enableServer"] = "false"
    main = "org.apache.zookeeper.server.ZooKeeperServerMain"
    with ExitStack() as stack:
        stack.enter_context(server("zookeeper", main, keeper_port, config))
        yield stack.enter_context(_running(Brokers(broker(n + 1) for n in range(size))))


@contextmanager
def silent_broker():
    """The address of a listener that accepts connections and never answers."""
    with socket.create_server((LOOPBACK, 0), backlog=1000) as listener:
        yield f"{LOOPBACK}:{listener.getsockname()[1]}"


def restricted_kafka(folder, monkeypatch):
    """A broker that refuses some topic settings, as managed services do."""
    source = Path(__file__).with_name("FixedSettingsPolicy.java")
    compiler = [java(), "-m", "jdk.compiler/com.sun.tools.javac.Main"]
    subprocess.run(
        [
            *compiler,
            "-cp",
            ":".join(map(str, Path(kafka_classpath()).parent.iterdir())),
            "-d",
            folder / "policy",
            source,
        ],
        check=True,
    )
    classpath = f"{kafka_classpath()}:{folder / 'policy'}"
    monkeypatch.setattr("palate_service.local.kafka.kafka_classpath", lambda: classpath)
    policies = ["create.topic.policy.class.name", "alter.config.policy.class.name"]
    return LocalKafka(folder / "kafka", properties=dict.fromkeys(policies, source.stem))
