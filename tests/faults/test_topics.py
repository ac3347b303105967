"""Topics that others created, deleted, restricted or copied."""

import asyncio
import json

import pytest
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import ConfigResource

from palate_service.client import Client
from palate_service.local.kafka import LocalKafka
from palate_service.settings.loading import settings_from
from tests.faults import faults
from tests.harness.deployment import START_SECONDS, Deployment, eventually
from tests.harness.kafka_servers import restricted_kafka, silent_broker
from tests.harness.traffic import ITEMS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def eager_kafka(kafka_installed, tmp_path_factory):
    """With Kafka's default of creating any topic that is asked for."""
    properties = {"auto.create.topics.enable": "true"}
    with LocalKafka(tmp_path_factory.mktemp("kafka"), properties=properties) as server:
        yield server


def config_of(deployment, name):
    topic = ConfigResource("topic", deployment.topic(name))
    found = deployment.admin.describe_configs([topic])[topic].result()
    return {key: entry.value for key, entry in found.items()}


def exit_line(worker):
    assert worker.process.wait(START_SECONDS) == 1
    assert "Traceback" not in worker.log
    return worker.log.splitlines()[-1]


def test_topics_that_the_broker_created_are_mended(eager_kafka, redis, tmp_path):
    with Deployment(eager_kafka.url, redis.url, tmp_path, replicas=1, partitions=1) as deployment:
        deployment.send("items", ITEMS)
        deployment.send_raw(deployment.topic("event-log"), [(None, b"")])
        assert config_of(deployment, "items")["cleanup.policy"] == "delete"
        deployment.start_worker()
        assert deployment.settle()["warnings"] == []
        assert config_of(deployment, "items")["cleanup.policy"] == "compact"
        assert config_of(deployment, "event-log")["retention.ms"] == str(365 * 86_400_000)


def test_a_deleted_topic_is_created_by_a_worker_and_never_by_the_broker(
    eager_kafka, redis, tmp_path
):
    given = {"replicas": 1, "topic_config": "max.message.bytes=2000000"}
    with Deployment(eager_kafka.url, redis.url, tmp_path, **given) as deployment:
        deployment.start_worker()
        deployment.run("send", "ann", "refresh")
        deployment.settle()
        names = ["items", "recommendations", "events"]
        for name in names:
            deployment.delete_topic(deployment.topic(name))
        assert deployment.run("send", "ann", "refresh", check=False).returncode == 1
        # The broker would give each one partition.
        topics = eventually(
            lambda: (
                (found := deployment.admin.list_topics().topics).keys()
                >= set(map(deployment.topic, names))
                and found
            ),
            60,
        )
        assert [len(topics[deployment.topic(name)].partitions) for name in names] == [1, 3, 3]
        deployment.run("send", "bob", "refresh")
        deployment.settle()
        assert "bob" in deployment.lists()
        wanted = {"cleanup.policy": "compact", "max.message.bytes": "2000000"}
        assert config_of(deployment, "items").items() >= wanted.items()


def test_weaker_settings_are_named_in_the_log_and_in_status(eager_kafka, redis, tmp_path):
    with Deployment(eager_kafka.url, redis.url, tmp_path) as deployment:
        deployment.create_topic(deployment.topic("event-log"), 3, {"retention.ms": "86400000"})
        worker = deployment.start_worker()
        deployment.start_worker(top_k=20)
        deployment.settle()
        shown = deployment.run("status").stdout
        for warning in ("1 of 3 replicas", "retention.ms is set to 86400000"):
            assert warning in shown
            assert worker.log.count(warning) == 1
        assert "Workers differ in top_k: " in shown
        assert config_of(deployment, "event-log")["retention.ms"] == "86400000"


def test_a_service_that_refuses_some_settings(kafka_installed, redis, tmp_path, monkeypatch):
    with restricted_kafka(tmp_path, monkeypatch) as kafka:
        with Deployment(kafka.url, redis.url, tmp_path, replicas=1) as deployment:
            deployment.start_worker()
            warnings = deployment.settle()["warnings"]
            assert len(warnings) == 3
            assert all("This service does not let you set" in warning for warning in warnings)
            assert any(warning.startswith("Erased data may stay on disk") for warning in warnings)
            assert config_of(deployment, "items")["cleanup.policy"] == "compact"
            assert config_of(deployment, "events")["message.timestamp.type"] == "LogAppendTime"

        with Deployment(kafka.url, redis.url, tmp_path, prefix="locked") as deployment:
            deployment.create_topic(items := deployment.topic("items"), 1)
            line = exit_line(deployment.start_worker(wait=False))
            assert line.endswith(f"--alter --topic {items} --add-config cleanup.policy=compact")


def test_a_silent_broker_in_the_list_is_passed_over(trial):
    with silent_broker() as first, silent_broker() as second:
        trial.settings["kafka_url"] = f"{first},{second},{trial.settings['kafka_url']}"
        worker = trial.start_worker()
        for _ in range(5):
            trial.run("status")
        trial.send_traffic()
        trial.assert_exact()
        assert "Kafka at" not in worker.log


def reset_intake_to_the_end(trial):
    """As `kafka-consumer-groups --reset-offsets --to-latest` does."""
    places = [TopicPartition(trial.topic("events"), number, 0) for number in range(3)]
    for record in trial.read("events"):
        places[record.partition()].offset = record.offset() + 1
    wanted = [ConsumerGroupTopicPartitions(trial.topic("intake"), places)]
    [done] = trial.admin.alter_consumer_group_offsets(wanted).values()
    assert not any(place.error for place in done.result().topic_partitions)


def test_a_topic_whose_id_changes_while_its_records_stay_is_refused(trial):
    worker = trial.start_worker()
    trial.send_traffic()
    trial.settle()
    faults.terminate(worker)
    # Nothing changes a topic's id on demand, so the group's commits are given another.
    group, events = trial.topic("intake"), trial.topic("events")

    async def commits():
        async with Client(settings_from({"kafka_url": trial.settings["kafka_url"]})) as client:
            return await client.cluster.commits(group, await client.cluster.topic(events))

    changed = [
        TopicPartition(events, number, commit.offset, f"{'1' * 32} {commit.metadata}")
        for number, commit in asyncio.run(commits()).items()
    ]
    consumer = Consumer(trial.client_config | {"group.id": group})
    consumer.commit(offsets=changed, asynchronous=False)
    consumer.close()

    assert "--reset-offsets" in exit_line(trial.start_worker(wait=False))
    reset_intake_to_the_end(trial)
    trial.start_worker()
    trial.send_traffic()
    trial.assert_exact()


@pytest.mark.parametrize("keeps_redis", [True, False], ids=["with Redis", "without"])
def test_a_move_to_another_cluster_is_refused_and_then_exact(
    new_trial, eager_kafka, redis, keeps_redis
):
    with new_trial() as old:
        worker = old.start_worker()
        old.send_traffic()
        old.settle()
        faults.terminate(worker)
        if not keeps_redis:
            faults.wipe(redis)

        with new_trial(kafka_url=eager_kafka.url, prefix=old.settings["prefix"]) as new:
            new.traffic, producer = old.traffic, new.producer()
            for name in ("events", "event-log", "items", "tags"):
                for r in old.read(name):
                    place = {"partition": r.partition(), "timestamp": r.timestamp()[1]}
                    producer.produce(
                        r.topic(), r.value(), r.key(), headers=r.headers() or [], **place
                    )
            assert producer.flush(60) == 0

            assert "--reset-offsets" in exit_line(new.start_worker(wait=False))
            reset_intake_to_the_end(new)
            new.start_worker()
            new.send_traffic()
            new.assert_exact()


def test_import_and_send_go_by_the_running_workers_rules(trial):
    trial.start_worker(max_rating=10, high_rating=8)
    rows = [{"user_id": "ann", "item_id": "a", "type": "buy"}]
    rows.append({"user_id": "ann", "item_id": "b", "type": "rate", "rating": 9})
    (trial.folder / "events.jsonl").write_text("\n".join(map(json.dumps, rows)))
    done = trial.run("import", "events", "events.jsonl", "--event-types", "buy=2", check=False)
    assert (done.returncode, done.stdout) == (1, "Sent 1 events.\nLeft out 1 bad rows.\n")
    assert "running workers" in done.stderr
    assert (
        trial.run("send", "ann", "buy", "a", "--event-types", "buy=2", check=False).returncode == 1
    )
    assert trial.settle()["dead_letters"] == 0
