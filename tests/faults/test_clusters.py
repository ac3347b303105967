"""Three brokers, of which one at a time fails, and brokers under ZooKeeper."""

import signal

import pytest

from tests.faults import faults
from tests.faults.faults import KAFKA_PROPERTIES, down, frozen
from tests.faults.test_topics import config_of, exit_line
from tests.harness.deployment import Deployment
from tests.harness.kafka_servers import REPLICATED, kafka_cluster, zookeeper_cluster
from tests.harness.redis_servers import redis_cluster

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def kafka(kafka_installed, tmp_path_factory):
    with kafka_cluster(tmp_path_factory.mktemp("kafka"), KAFKA_PROPERTIES) as brokers:
        yield brokers


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("redis"), replicas=True) as nodes:
        yield nodes


def test_a_first_start_with_a_broker_down_still_gets_three_replicas(kafka, redis, tmp_path):
    with Deployment(kafka.url, redis.url, tmp_path) as deployment:
        with down(kafka[2]):
            deployment.run("import", "items", "-", stdin="item_id,title\n1,Emma\n")
        topics = deployment.admin.list_topics(timeout=30).topics
        assert len(topics[deployment.topic("items")].partitions[0].replicas) == 3
        assert config_of(deployment, "items")["min.insync.replicas"] == "2"
    kafka.wait_until_whole()


def test_leaders_change_and_primaries_fail_under_traffic(new_trial, kafka, redis):
    with new_trial() as trial:
        workers = trial.start_workers(2, log_level="debug")
        trial.wait_for_lists()
        assert trial.settle()["warnings"] == []
        before = faults.rebalances(trial)
        with trial.flowing():
            for broker in kafka:
                with down(broker):
                    trial.wait_for_lists()
                kafka.wait_until_whole()
            assert faults.rebalances(trial) == before, "a graceful stop caused a rebalance"

            with down(kafka[0], signal.SIGKILL):
                trial.wait_for_lists()
            kafka.wait_until_whole()
            with frozen(kafka[1]):
                trial.wait_for_lists(45)  # Kafka itself takes some 10 s to give it up
                for _ in range(3):
                    trial.run("status")
            kafka.wait_until_whole()
            with redis.failed(redis.primary_of(f"{trial.settings['prefix']}:users:0")):
                trial.wait_for_lists()
        trial.assert_exact(allow_stale=True)
        assert trial.running == workers


def test_topics_are_created_under_zookeeper(new_trial, tmp_path):
    with zookeeper_cluster(tmp_path, 3, REPLICATED) as brokers:
        for _ in range(3):  # the controller is only one of them
            trial = new_trial(kafka_url=brokers.url)
            trial.run("import", "items", "-", stdin="item_id,title\n1,Emma\n")
        with new_trial(kafka_url=brokers.url) as trial:
            trial.start_worker()
            trial.send_traffic()
            trial.assert_exact()


def test_a_protocol_without_topic_ids_is_refused(redis, tmp_path):
    properties = {"inter.broker.protocol.version": "2.7", "offsets.topic.replication.factor": 1}
    with (
        zookeeper_cluster(tmp_path, 1, properties) as brokers,
        Deployment(brokers.url, redis.url, tmp_path) as deployment,
    ):
        assert "inter.broker.protocol.version 2.8" in exit_line(deployment.start_worker(wait=False))
