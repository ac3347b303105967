import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from palate_service.errors import UserError
from palate_service.local.kafka import LocalKafka
from palate_service.local.kafka_install import kafka_classpath
from palate_service.local.redis import LocalRedis
from tests.harness.deployment import PALATE, Deployment

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# Brokers live for minutes here, so Java's optimising compiler would cost more than it saves.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


def pytest_addoption(parser):
    group = parser.getgroup("the fault suite")
    group.addoption("--ranking", choices=["blend", "content"], default="blend")
    group.addoption("--clusters", action="store_true", help="three brokers and a Redis Cluster")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which the repository does not ship."""
    folder = Path(os.environ.get("PALATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: set PALATE_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def kafka_installed():
    try:
        kafka_classpath()
    except UserError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"Apache Kafka cannot be installed here: {error}")
    subprocess.run([*PALATE, "compile"], check=True)  # so that no worker's start has to


@pytest.fixture(scope="session")
def kafka(kafka_installed, tmp_path_factory):
    with LocalKafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    with LocalRedis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def deployment(kafka, redis, tmp_path):
    with Deployment(kafka.url, redis.url, tmp_path) as deployment:
        yield deployment
