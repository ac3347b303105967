import pytest

from palate_service.local.kafka import LocalKafka
from palate_service.local.redis import LocalRedis
from tests.faults.faults import KAFKA_PROPERTIES
from tests.harness.kafka_servers import kafka_cluster
from tests.harness.redis_servers import redis_cluster
from tests.harness.trial import Trial


@pytest.fixture(scope="package")
def kafka(kafka_installed, tmp_path_factory, pytestconfig):
    """Not the one that other tests share, since these stop it."""
    start = kafka_cluster if pytestconfig.getoption("clusters") else LocalKafka
    with start(tmp_path_factory.mktemp("kafka"), properties=KAFKA_PROPERTIES) as server:
        yield server


@pytest.fixture(scope="module")
def redis(tmp_path_factory, pytestconfig):
    folder, is_cluster = tmp_path_factory.mktemp("redis"), pytestconfig.getoption("clusters")
    with redis_cluster(folder, replicas=True) if is_cluster else LocalRedis(folder) as server:
        yield server


@pytest.fixture(scope="module")
def new_trial(kafka, redis, tmp_path_factory, pytestconfig):
    def new_trial(redis_url=redis.url, kafka_url=kafka.url, **settings):
        settings = {"ranking": pytestconfig.getoption("ranking")} | settings
        return Trial(kafka_url, redis_url, tmp_path_factory.mktemp("trial"), **settings)

    return new_trial


@pytest.fixture
def trial(new_trial):
    with new_trial() as trial:
        yield trial
