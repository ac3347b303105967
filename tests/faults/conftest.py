import pytest

from palate_service.local.kafka import LocalKafka
from palate_service.local.redis import LocalRedis
from tests.faults.faults import KAFKA_PROPERTIES
from tests.harness.trial import Trial


@pytest.fixture(scope="package")
def kafka(kafka_installed, tmp_path_factory):
    """Not the one that other tests share, since these stop it."""
    with LocalKafka(tmp_path_factory.mktemp("kafka"), properties=KAFKA_PROPERTIES) as server:
        yield server


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with LocalRedis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def new_trial(kafka, redis, tmp_path_factory):
    def new_trial(redis_url=redis.url, **settings):
        return Trial(kafka.url, redis_url, tmp_path_factory.mktemp("trial"), **settings)

    return new_trial


@pytest.fixture
def trial(new_trial):
    with new_trial() as trial:
        yield trial
