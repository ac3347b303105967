"""SASL OAUTHBEARER, on a broker that checks signed tokens and ends a session when one expires."""

import asyncio
import os
import sys
from pathlib import Path

import certifi
import pytest

from palate_service.local.kafka import LocalKafka
from palate_service.local.server import LOOPBACK, free_port
from palate_service.settings.schema import Servers
from palate_service.stream.oauth import TokenProvider
from tests.faults.faults import complaint
from tests.harness.deployment import eventually
from tests.harness.token_server import AUDIENCE, CLIENT, SCOPE, SECRET, TokenServer
from tests.harness.trial import Trial

EXAMPLES = Path(__file__).parents[2] / "examples"
OAUTH = "org.apache.kafka.common.security.oauthbearer"


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    with TokenServer(tmp_path_factory.mktemp("tokens"), life_seconds=4) as server:
        yield server


@pytest.fixture(scope="module")
def login(tokens):
    return {
        "kafka_sasl_mechanism": "OAUTHBEARER",
        "kafka_username": CLIENT,
        "kafka_password": SECRET,
        "kafka_token_url": tokens.url,
        "kafka_token_scope": SCOPE,
        "kafka_token_ca_file": str(tokens.ca_file),
    }


@pytest.fixture(scope="module")
def trial(kafka_installed, redis, tokens, login, tmp_path_factory):
    """The test itself uses the plain listener."""
    port, keys, own = free_port(), tokens.keys_file.as_uri(), "listener.name.login.oauthbearer"
    properties = {
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "connections.max.reauth.ms": "3600000",  # any limit makes sessions end with their tokens
        "sasl.oauthbearer.jwks.endpoint.url": keys,
        "sasl.oauthbearer.expected.audience": AUDIENCE,
        "sasl.oauthbearer.clock.skew.seconds": "0",
        f"{own}.sasl.jaas.config": f"{OAUTH}.OAuthBearerLoginModule required;",
        f"{own}.sasl.server.callback.handler.class": f"{OAUTH}.OAuthBearerValidatorCallbackHandler",
    }
    listeners = {"LOGIN": ("SASL_PLAINTEXT", port)}
    with pytest.MonkeyPatch.context() as patch:
        allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}"
        patch.setenv("JDK_JAVA_OPTIONS", f"-XX:TieredStopAtLevel=1 {allowed}")
        with (
            LocalKafka(tmp_path_factory.mktemp("kafka"), 0, properties, listeners) as kafka,
            Trial(kafka.url, redis.url, tmp_path_factory.mktemp("t"), ranking="content") as trial,
        ):
            trial.settings |= login | {"kafka_url": f"{LOOPBACK}:{port}"}
            trial.settings["kafka_sasl_extensions"] = "logicalCluster=lkc-1,identityPoolId=pool-1"
            yield trial


def test_both_clients_renew_their_tokens_and_outlast_the_token_server(trial, tokens, monkeypatch):
    # With an added agent, Faust's own consumer has to log in too.
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES), prepend=os.pathsep)
    worker = trial.start_worker(
        command=[sys.executable, "-m", "faust", "-A", "own_agent", "worker"]
    )
    with trial.flowing(100):
        eventually(lambda: '{"u' in worker.log, 60)
        with monkeypatch.context() as patch:
            patch.setattr(tokens, "is_down", True)
            complaint(worker, "gave no token")  # so every token so far has expired
    trial.assert_exact()
    shown = worker.log + trial.run("settings").stdout
    assert not [secret for secret in (SECRET, *tokens.grants) if secret in shown]
    assert worker.stop() == 0


def test_a_failed_login_gets_one_clear_line(trial, tokens, monkeypatch):
    def error(*flags):
        [line] = trial.run("status", *flags, check=False).stderr.splitlines()
        assert "hush" not in line
        return line

    assert f"{tokens.url} gave no token for Kafka (status 401)" in error(
        "--kafka-password", "hush-wrong"
    )
    assert "CertificateError" in error("--kafka-token-ca-file", certifi.where())
    assert "must be set together" in error("--kafka-sasl-mechanism", "PLAIN")
    monkeypatch.setattr(tokens, "audience", "another")
    assert "issuer and audience" in error()


def test_a_token_is_shared_until_half_its_life_and_kept_while_no_other_comes(tokens, login):
    async def at(seconds):
        patch.setattr("palate_service.stream.oauth.time", lambda: seconds)
        [token] = set(await asyncio.gather(provider.token(), provider.token()))
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})  # a renewal
        return token

    async def run():
        assert await at(0) == await at(1.9) == await at(2) == tokens.grants[-2]
        patch.setattr(tokens, "is_down", True)
        assert await at(4) == await at(5.9) == tokens.grants[-1]
        with pytest.raises(ConnectionError, match="status 503"):
            await at(6)

    provider = TokenProvider(Servers(**login))
    with pytest.MonkeyPatch.context() as patch:
        asyncio.run(run())
