"""Servers behind TLS and passwords, where Palate may use its topics and create none."""

import time
from types import SimpleNamespace

import pytest
import trustme
from confluent_kafka import admin
from cryptography.hazmat.primitives import serialization

from palate_service.local.kafka import LocalKafka
from palate_service.local.redis import LocalRedis
from palate_service.local.server import LOOPBACK, free_port
from tests.faults.faults import complaint, rebalances, terminate
from tests.harness.deployment import Deployment, eventually
from tests.harness.trial import Trial

pytestmark = pytest.mark.slow

PREFIX = "secured"
PASSWORD, WRONG_PASSWORD = "hush-right", "hush-wrong"
PRIVATE_TEXT = "hush, this is between us"
SCRAM = {
    "SCRAM-SHA-256": admin.ScramMechanism.SCRAM_SHA_256,
    "SCRAM-SHA-512": admin.ScramMechanism.SCRAM_SHA_512,
}


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """The files of an authority, and of the certificate that servers and clients all show."""
    folder, authority = tmp_path_factory.mktemp("pem"), trustme.CA()
    issued = authority.issue_cert(LOOPBACK)
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "own.pem").write_bytes(key + issued.cert_chain_pems[0].bytes())
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return SimpleNamespace(own=str(folder / "own.pem"), ca=str(folder / "ca.pem"))


@pytest.fixture(scope="module")
def kafka(kafka_installed, pem, tmp_path_factory):
    """The tests themselves use the plain listener, as its administrator."""
    modules, listener = "org.apache.kafka.common.security", "listener.name.login"
    listeners = {"LOGIN": ("SASL_SSL", free_port()), "MUTUAL": ("SSL", free_port())}
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pem.own,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pem.ca,
        "ssl.principal.mapping.rules": "RULE:^.*$/palate/",
        "listener.name.mutual.ssl.client.auth": "required",
        "connections.max.reauth.ms": "3000",  # so that sessions expire in every test
        "sasl.enabled.mechanisms": ",".join(["PLAIN", *SCRAM]),
        f"{listener}.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_palate="{PASSWORD}";'
        ),
    }
    for name in SCRAM:
        login = f"{modules}.scram.ScramLoginModule required;"
        properties[f"{listener}.{name.lower()}.sasl.jaas.config"] = login
    with LocalKafka(tmp_path_factory.mktemp("kafka"), 0, properties, listeners) as server:
        server.urls = {name: f"{LOOPBACK}:{port}" for name, (_, port) in listeners.items()}
        yield server


@pytest.fixture(scope="module")
def redis_url(pem, tmp_path_factory):
    port = free_port()
    options = ["--requirepass", PASSWORD, "--tls-port", str(port), "--tls-auth-clients", "no"]
    options += ["--tls-cert-file", pem.own, "--tls-key-file", pem.own]
    with LocalRedis(tmp_path_factory.mktemp("redis"), options=options):
        yield f"rediss://:{PASSWORD}@{LOOPBACK}:{port}/0?ssl_ca_certs={pem.ca}"


@pytest.fixture(scope="module")
def trial(kafka, redis_url, pem, tmp_path_factory):
    with Trial(kafka.url, redis_url, tmp_path_factory.mktemp("trial"), prefix=PREFIX) as trial:
        admit(trial.admin)
        trial.settings |= {"kafka_url": kafka.urls["LOGIN"], "kafka_ca_file": pem.ca}
        trial.settings |= {"kafka_username": "palate", "kafka_password": PASSWORD}
        yield trial


def admit(client):
    topic, group = admin.ResourceType.TOPIC, admin.ResourceType.GROUP
    read, write = admin.AclOperation.READ, admin.AclOperation.WRITE
    prefixed, allow = admin.ResourcePatternType.PREFIXED, admin.AclPermissionType.ALLOW
    rights = [
        admin.AclBinding(kind, PREFIX, prefixed, "User:palate", "*", operation, allow)
        for kind, operation in [(topic, read), (topic, write), (group, read)]
    ]
    for granted in client.create_acls(rights).values():
        granted.result()
    for mechanism in SCRAM.values():
        how = admin.ScramCredentialInfo(mechanism, 4096)
        password = admin.UserScramCredentialUpsertion("palate", how, PASSWORD.encode())
        client.alter_user_scram_credentials([password])["palate"].result()


def test_everything_works_and_no_secret_or_text_is_shown(trial):
    worker = trial.start_worker(kafka_sasl_mechanism="SCRAM-SHA-512")
    trial.send_traffic()
    trial.send("messages", [{"message_id": "private", "text": PRIVATE_TEXT}])
    for name in ("events", "messages", "labels", "items"):
        trial.send_raw(trial.topic(name), [("bad", {"type": PRIVATE_TEXT, "user_id": "u"})])
    trial.assert_exact()
    assert len(trial.dead_letters()) == 4

    pages = [worker.request(path)[1] for path in ("/health/ready", "/metrics")]
    commands = [trial.run(*words) for words in (["status"], ["status", "--json"], ["settings"])]
    terminate(worker)
    for shown in [worker.log, *map(str, pages), *(run.stdout + run.stderr for run in commands)]:
        assert "hush" not in shown


def test_expiring_sessions_cause_no_rebalance_and_unreadable_settings_a_warning(trial):
    worker = trial.start_worker(log_level="debug")
    assert "Topic settings cannot be checked" in " ".join(trial.settle()["warnings"])
    before = rebalances(trial)
    with trial.flowing():
        time.sleep(10)
    trial.assert_exact()
    assert rebalances(trial) == before
    assert "would not" not in worker.log and "Cannot reach" not in worker.log
    terminate(worker)


def test_scram_256_and_client_certificates_are_accepted(trial, kafka, pem):
    trial.run("status", "--kafka-sasl-mechanism", "SCRAM-SHA-256")
    no_login = Deployment(kafka.url, trial.settings["redis_url"], trial.folder, prefix=PREFIX)
    flags = ["--kafka-url", kafka.urls["MUTUAL"], "--kafka-ca-file", pem.ca]
    no_login.run("status", *flags, "--kafka-cert-file", pem.own)
    assert "TLS" in only_line(no_login, *flags)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_a_wrong_kafka_password_gets_one_clear_line(trial, mechanism):
    flags = ["--kafka-password", WRONG_PASSWORD, "--kafka-sasl-mechanism", mechanism]
    assert "refused the login. Check kafka_username" in only_line(trial, *flags)


def test_an_unknown_authority_gets_one_clear_line(trial, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    assert "Check kafka_ca_file" in only_line(trial, "--kafka-ca-file", tmp_path / "other.pem")
    url = f"{trial.settings['redis_url'].partition('?')[0]}?ssl_ca_certs={tmp_path}/other.pem"
    assert "ssl_ca_certs" in only_line(trial, "--redis-url", url)


def test_a_worker_with_wrong_passwords_says_so_once_and_waits(trial):
    redis_url = trial.settings["redis_url"].replace(PASSWORD, WRONG_PASSWORD)
    worker = trial.start_worker(wait=False, kafka_password=WRONG_PASSWORD, redis_url=redis_url)
    problems = [complaint(worker, "Check kafka_username"), complaint(worker, "Redis at")]
    terminate(worker)
    assert all("refused the login" in p and worker.log.count(p) == 1 for p in problems)
    assert "hush" not in worker.log


def test_a_topic_that_it_may_not_create_is_waited_for(trial):
    trial.delete_topic(trial.topic("review"))
    worker = trial.start_worker(wait=False)
    assert "administrator" in complaint(worker, f"would not create {trial.topic('review')}")
    trial.create_topic(trial.topic("review"), 1)
    eventually(worker.is_ready, 60)

    trial.publish_scenario()
    topic = trial.topic("recommendations.mail")
    eventually(lambda: f"would not create {topic}" in trial.run("status").stdout)
    trial.wait_for_lists()
    trial.create_topic(topic, trial.settings["partitions"], {"cleanup.policy": "compact"})
    trial.assert_exact()


def only_line(trial, *flags):
    done = trial.run("status", *flags, check=False)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert "hush" not in line
    return line
