"""The faults, for both the short run and the long one."""

import shutil
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from confluent_kafka import ConsumerGroupState
from confluent_kafka.admin import AdminClient

from tests.harness.deployment import eventually
from tests.harness.verdict import redis_client

SIGTERM_SECONDS = 10
RECOVERY_SECONDS = 20
RIGGED = (sys.executable, str(Path(__file__).with_name("rigged_worker.py")))
# For a case that would otherwise spend most of its time waiting for Kafka to miss a worker.
SOON_MISSED = (*RIGGED, "--session-ms", "3000")
KAFKA_PROPERTIES = {"group.min.session.timeout.ms": "3000", "log.cleaner.backoff.ms": "200"}
COMMIT_STEPS = [
    "amid event-log",
    "after event-log",
    "before save",
    "amid save",
    "after save",
    "amid recommendations",
    "after recommendations",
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


def is_frozen(worker):
    return psutil.Process(worker.process.pid).status() == psutil.STATUS_STOPPED


@contextmanager
def frozen(pid):
    process = psutil.Process(pid)
    process.suspend()
    try:
        yield
    finally:
        process.resume()


@contextmanager
def down(server, how=signal.SIGTERM):
    server.stop(how)
    try:
        yield
    finally:
        server.start()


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
    with frozen(worker.process.pid):
        trial.wait_for_lists()
    trial.wait_for_lists()
    eventually(worker.is_ready, 90)


@contextmanager
def rolled_back(redis):
    """Redis crashes, and its files lack whatever it was told during the block."""
    files = redis.log_file.with_name("appendonlydir")
    earlier = files.with_name("earlier")
    with frozen(redis.pid):
        shutil.copytree(files, earlier)
    yield
    with down(redis, signal.SIGKILL):
        shutil.rmtree(files)
        earlier.rename(files)


def wipe(redis):
    """Connections stay open, so nothing but the data shows the loss."""
    with redis_client(redis.url) as client:
        client.flushall()
