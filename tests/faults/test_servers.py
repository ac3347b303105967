"""Kafka and Redis restart, hang, fill up or refuse. One worker lives through all of it."""

import signal
import time
from contextlib import contextmanager

import psutil
import pytest

from tests.faults import faults
from tests.faults.faults import complaint, down, frozen, outage
from tests.harness.deployment import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trial(new_trial):
    with new_trial() as trial:
        trial.start_worker()
        yield trial


def connections(worker):
    return len(psutil.Process(worker.process.pid).net_connections())


@pytest.mark.parametrize(
    ("fault", "about"),
    [
        (down, "Cannot reach Redis"),
        (frozen, "Redis"),
        (faults.out_of_memory, "is full"),
    ],
    ids=["restarts", "hangs", "is full"],
)
def test_the_worker_waits_and_resumes_when_redis(trial, redis, fault, about):
    with trial.flowing():
        outage(trial, fault(redis), about)
    trial.assert_exact()


def test_the_worker_resumes_after_kafka_hangs_and_leaks_no_connections(trial, kafka):
    [worker] = trial.running
    trial.send_traffic()
    trial.settle()
    before = connections(worker)
    with trial.flowing():
        outage(trial, frozen(kafka), "Kafka")
    trial.assert_exact(allow_stale=True)
    eventually(lambda: connections(worker) <= before + 2)


def test_batches_shrink_to_fit_a_topic_with_a_low_size_limit(trial):
    trial.configure("recommendations", {"max.message.bytes": 20_000})
    trial.send_traffic()
    trial.assert_exact(allow_stale=True)
    assert "MessageSizeTooLarge" in trial.running[0].log


@pytest.mark.parametrize("topic", ["event-log", "recommendations", "tags", "dead-letters"])
def test_nothing_is_acknowledged_while_the_broker_refuses(trial, topic):
    [worker] = trial.running
    with refusing(trial, topic):
        trial.send_raw(trial.topic("events"), [(None, f"poison for {topic}".encode())])
        trial.send_traffic()
        complaint(worker, f"take records for {trial.topic(topic)}")
        for _ in range(30):  # through several attempts
            assert not worker.is_ready()
            time.sleep(0.05)
    trial.assert_exact(allow_stale=True)
    assert f"poison for {topic}".encode() in [letter["value"] for letter in trial.dead_letters()]


def test_workers_outlast_a_crash_of_both_servers_even_one_that_starts_meanwhile(
    trial, kafka, redis
):
    [old] = trial.running
    with trial.flowing():
        with down(kafka, signal.SIGKILL), down(redis, signal.SIGKILL):
            new, impatient = trial.start_worker(wait=False), trial.start_worker(wait=False)
            for worker in (old, new, impatient):
                complaint(worker, "Cannot reach Kafka")
                complaint(worker, "Cannot reach Redis")
            assert faults.terminate(impatient) < faults.SIGTERM_SECONDS
        old.wait_until_ready()
        new.wait_until_ready()
    trial.assert_exact(allow_stale=True)
    assert new.log.count("Cannot reach Kafka") == new.log.count("Cannot reach Redis") == 1


@contextmanager
def refusing(trial, topic):
    trial.configure(topic, {"max.message.bytes": 1})
    try:
        yield
    finally:
        trial.configure(topic, {"max.message.bytes": 1_048_588})
