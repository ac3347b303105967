"""The faults, for both the short run and the long one."""

import shutil
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import ConsumerGroupState, ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import AdminClient

from tests.harness.deployment import eventually
from tests.harness.kafka_servers import at_once
from tests.harness.processes import frozen, nodes
from tests.harness.redis_servers import full
from tests.harness.verdict import redis_client

SIGTERM_SECONDS = 10
RECOVERY_SECONDS = 20
RIGGED = (sys.executable, str(Path(__file__).with_name("rigged_worker.py")))
# For a case that would otherwise spend most of its time waiting for Kafka to miss a worker.
SOON_MISSED = (*RIGGED, "--session-ms", "3000")
KAFKA_PROPERTIES = {
    "group.min.session.timeout.ms": "3000",
    "log.cleaner.backoff.ms": "200",
    "log.segment.delete.delay.ms": "0",
    "file.delete.delay.ms": "0",
}
COMMIT_STEPS = [
    "amid event-log",
    "after event-log",
    "amid merge",
    "before save",
    "amid save",
    "after save",
    "amid recommendations",
    "after recommendations",
    "amid mail",  # a published scenario
    "amid items",
    "amid tags",
]


def arm(trial, worker, step, how=signal.SIGKILL):
    draft = trial.folder / "trap"
    draft.write_text(f"{how.name} {step}")
    draft.replace(trial.folder / f"trap-{worker.process.pid}")


def kill_at(trial, worker, step):
    """Needs a rigged worker, and traffic."""
    arm(trial, worker, step)
    assert worker.process.wait(60) == -signal.SIGKILL, worker.log


def kill_first_at(trial, step):
    """As `kill_at`, for a step that only one of the workers takes. Returns that worker."""
    workers = trial.running
    for worker in workers:
        arm(trial, worker, step)
    [killed] = eventually(lambda: [worker for worker in workers if worker.process.poll()], 60)
    for worker in trial.running:
        arm(trial, worker, "never")
    assert killed.process.returncode == -signal.SIGKILL, killed.log
    return killed


def terminate(worker):
    """The seconds that the worker took to exit."""
    started = time.monotonic()
    assert worker.stop() == 0, worker.log
    return time.monotonic() - started


def recovery_seconds(trial):
    started = time.monotonic()
    trial.wait_for_lists()
    return time.monotonic() - started


def wait_for_a_rebalance(trial):
    admin = AdminClient(trial.client_config)  # one that has sat through a restart can time out

    def is_rebalancing():
        [group] = admin.describe_consumer_groups([trial.topic("recommender")]).values()
        return group.result().state == ConsumerGroupState.PREPARING_REBALANCING

    eventually(is_rebalancing, 60)


def rewind(trial, group, topic):
    """Move a stopped group to the start of a one-partition topic."""
    start = ConsumerGroupTopicPartitions(
        trial.topic(group), [TopicPartition(trial.topic(topic), 0, 0)]
    )
    [moved] = trial.admin.alter_consumer_group_offsets([start]).values()
    assert not moved.result().topic_partitions[0].error


@contextmanager
def down(server, how=signal.SIGTERM):
    # The last broker to stop would wait for a quorum that has gone.
    at_once(
        lambda node: node.stop(how if node is nodes(server)[0] else signal.SIGKILL), nodes(server)
    )
    try:
        yield
    finally:
        at_once(lambda node: node.start(), nodes(server))


def out_of_memory(redis):
    return full(*(node.url for node in nodes(redis)))


def complaint(worker, about):
    """Wait until the worker is not ready, for a reason that holds this text."""

    def problem():
        status, body = worker.request("/health/ready")
        return status == 503 and next((p for p in body["problems"] if about in p), None)

    return eventually(problem, 60)


def outage(trial, fault, about):
    """Hold the fault until every worker has noticed it."""
    workers = trial.running
    with fault:
        for worker in workers:
            complaint(worker, about)
    for worker in workers:
        eventually(worker.is_ready, 90)


def freeze_worker(trial, worker):
    """Until the others have taken over its partitions."""
    with frozen(worker.process):
        trial.wait_for_lists()
    trial.wait_for_lists()
    eventually(worker.is_ready, 90)


@contextmanager
def rolled_back(redis):
    """Redis crashes, and its files lack whatever it was told during the block."""
    folders = [node.log_file.with_name("appendonlydir") for node in nodes(redis)]
    with frozen(redis):
        for files in folders:
            shutil.copytree(files, files.with_name("earlier"))
    yield
    with down(redis, signal.SIGKILL):
        for files in folders:
            shutil.rmtree(files)
            files.with_name("earlier").rename(files)


def wipe(redis):
    """Connections stay open, so nothing but the data shows the loss."""
    with redis_client(redis.url) as client:
        client.flushall()


def rebalances(trial):
    """How many each running worker has been through. They need `log_level="debug"`."""
    counts = [worker.log.count("has been assigned partitions") for worker in trial.running]
    assert all(counts)
    return counts
