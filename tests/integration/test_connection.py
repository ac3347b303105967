"""Finding Redis, following its failovers, and telling outages from bugs."""

import asyncio
import os
import signal
import time
import traceback
from contextlib import contextmanager, suppress

import pytest
import trustme
import uvloop
from redis import exceptions

from palate_service.errors import Outage, UserError
from palate_service.local.redis import LocalRedis
from palate_service.local.server import LOOPBACK, free_port
from palate_service.settings.schema import Servers
from palate_service.store.connection import RedisConnection
from tests.harness.processes import frozen
from tests.harness.redis_servers import (
    ask,
    redis_6_programs,
    redis_cluster,
    redis_sentinels,
    sentinel,
)

RECOVERY_SECONDS = 20
KEYS = [f"key-{n}" for n in range(12)]
PRIVATE, PASSWORD = "a private text", "hush-hush"
FAULTS = pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL], ids=["frozen", "killed"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("cluster"), replicas=True) as nodes:
        yield nodes


@pytest.fixture
def server(tmp_path):
    with LocalRedis(tmp_path / "redis") as server:
        yield server


def run(url, *command):
    async def once():
        async with RedisConnection(Servers(redis_url=url)) as connection:
            return await connection.run(*command)

    return uvloop.run(once())


def assert_callers_recover(url, fault):
    """Thirty callers share a connection. Each must write again while the fault lasts, and none
    may meet any error but an outage."""
    written_at = {}

    async def write(connection, caller):
        while True:
            started = time.monotonic()
            with suppress(Outage):
                await connection.pipeline([("SET", key, caller) for key in KEYS])
                written_at[caller] = started
            await asyncio.sleep(0.02 + caller / 200)

    def suffer():
        with fault:
            since = time.monotonic()
            while len(written_at) < 30 or min(written_at.values()) < since:
                assert time.monotonic() < since + RECOVERY_SECONDS
                time.sleep(0.05)

    async def main():
        async with RedisConnection(Servers(redis_url=url)) as connection:
            await connection.run("GET", KEYS[0])
            callers = [asyncio.create_task(write(connection, n)) for n in range(30)]
            try:
                await asyncio.to_thread(suffer)
                assert [caller.exception() for caller in callers if caller.done()] == []
            finally:
                for caller in callers:
                    caller.cancel()
                await asyncio.wait(callers)

    uvloop.run(main())


@FAULTS
def test_a_clusters_failover_is_followed_though_the_only_seed_failed(cluster, how):
    primary = cluster.primary_of(KEYS[0])
    assert_callers_recover(primary.url, cluster.failed(primary, how))


def test_a_frozen_seed_does_not_hold_up_the_start(cluster):
    primary = cluster.primary_of(KEYS[0])
    with cluster.failed(primary, signal.SIGSTOP) as replica:
        url = f"redis://{LOOPBACK}:{primary.port},{LOOPBACK}:{replica.port}"
        assert all(run(url, "SET", KEYS[0], n) for n in range(5))


@FAULTS
def test_sentinels_failover_is_followed_though_the_only_listed_one_froze(tmp_path, how):
    @contextmanager
    def fault():
        with frozen(nodes.sentinels[0]), nodes.failed(nodes[0], how):
            yield

    with redis_sentinels(tmp_path) as nodes:
        assert run(nodes.url, "SET", "a", 1)
        url = f"redis+sentinel://{LOOPBACK}:{nodes.sentinels[0].port}/{nodes.NAME}"
        assert_callers_recover(url, fault())
        assert nodes.primaries() == [nodes[1]]


def test_connections_that_break_off_at_any_moment_give_only_outages(server, cluster):
    @contextmanager
    def breaking(nodes):
        for _ in range(100):
            for node in nodes:
                ask(node, "CLIENT", "KILL", "TYPE", "normal")
            time.sleep(0.02)
        yield

    for nodes in ([server], cluster):
        assert_callers_recover(nodes[0].url, breaking(nodes))


def test_sentinel_takes_tls_a_database_and_a_password_of_its_own(tmp_path):
    authority, ca, own = trustme.CA(), tmp_path / "ca.pem", tmp_path / "own.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(own)
    tls = {"tls-cert-file": own, "tls-key-file": own, "tls-ca-cert-file": ca}
    tls |= {"tls-auth-clients": "no", "tls-replication": "yes"}
    data_port, port = free_port(), free_port()
    options = tls | {"tls-port": data_port, "requirepass": PASSWORD}
    lines = [f"{k} {v}" for k, v in (tls | {"tls-port": port, "requirepass": "other"}).items()]
    lines += [f"sentinel monitor main {LOOPBACK} {data_port} 1"]
    with (
        LocalRedis(
            tmp_path, 0, [str(x) for k, v in options.items() for x in (f"--{k}", v)]
        ) as data,
        sentinel(tmp_path / "sentinel", lines),
    ):
        url = f"rediss+sentinel://:{PASSWORD}@{LOOPBACK}:{port}/main/3?ssl_ca_certs={ca}"
        assert run(f"{url}&sentinel_password=other", "SET", "a", 1)
        assert run(f"redis://:{PASSWORD}@{LOOPBACK}:{data.port}/3", "GET", "a") == b"1"
        with pytest.raises(Outage, match="sentinel_password"):
            run(url, "GET", "a")
        with pytest.raises(Outage, match="no primary 'mian'"):
            run(f"{url}&sentinel_password=other".replace("/main/", "/mian/"), "GET", "a")


def test_a_user_without_dangerous_commands_works(server, cluster):
    for nodes in ([server], cluster):
        for node in nodes:
            ask(node, "ACL", "SETUSER", "safe", "on", f">{PASSWORD}", "~*", "+@all", "-@dangerous")
        url = nodes[0].url.replace("//", f"//safe:{PASSWORD}@")
        assert all(
            run(url, "EVAL", "#!lua\nreturn redis.call('SET', KEYS[1], 1)", 1, k) for k in KEYS
        )


def test_redis_6_is_refused_by_its_version(tmp_path):
    with LocalRedis(tmp_path, program=str(redis_6_programs() / "redis-server")) as old:
        with pytest.raises(UserError, match=r"version 6\..*Redis 7 or later") as refusal:
            run(old.url, "GET", "a")
        assert not isinstance(refusal.value, Outage)


def test_redis_6_on_the_path_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(redis_6_programs()), prepend=os.pathsep)
    with LocalRedis(tmp_path) as server:
        assert run(server.url, "EVAL", "#!lua\nreturn 1", 0) == 1


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        (("SET", "a", None), exceptions.DataError),
        (("EVAL", "return nothing.at.all", 1, "a", PRIVATE), exceptions.ResponseError),
        (("HSET", "text", PRIVATE, 1), exceptions.ResponseError),
        (("HSET", "a", PRIVATE), exceptions.ResponseError),
        ((None,), (TypeError, AttributeError, exceptions.DataError)),
    ],
)
def test_a_bug_is_not_an_outage(redis, cluster, command, kind):
    for url in (redis.url, cluster.url):
        run(url, "SET", "text", 1)
        with pytest.raises(kind) as bug:
            run(url, *command)
        assert PRIVATE not in "".join(traceback.format_exception(bug.value))


def test_what_the_operator_must_change_is_not_an_outage(redis, cluster, tmp_path):
    with (
        LocalRedis(tmp_path, options=["--rename-command", "HSET", ""]) as other,
        sentinel(tmp_path / "sentinel", []) as watcher,
    ):
        for url, advice in [
            (other.url, "unknown command 'HSET'"),
            (f"{redis.url}?pasword={PASSWORD}", "Bad redis_url.*pasword"),
            (redis.url.replace("/0", "/99"), "DB index"),
            (f"{cluster.url}/1", "cluster mode"),
            (f"redis://{LOOPBACK}:{redis.port},{LOOPBACK}:{other.port}", "not a cluster"),
            (f"redis://{LOOPBACK}:{watcher.port}", r"redis\+sentinel"),
            (f"redis+sentinel://{LOOPBACK}:{redis.port}/main", "unknown command 'SENTINEL'"),
        ]:
            with pytest.raises(UserError, match=advice) as refusal:
                run(url, "HSET", "a", PRIVATE, 1)
            assert not isinstance(refusal.value, Outage)
            shown = "".join(traceback.format_exception(refusal.value))
            assert PRIVATE not in shown and PASSWORD not in shown


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (("CONFIG", "SET", "maxmemory", 1), "is full"),
        (("CONFIG", "SET", "min-replicas-to-write", 1), "NOREPLICAS"),
        (("ACL", "SETUSER", "ann", "-eval"), "Grant"),
        (("ACL", "SETUSER", "ann", "-set"), "Grant"),
        (("ACL", "SETUSER", "ann", "resetpass"), "refused the login"),
        (None, "Cannot reach"),
    ],
)
def test_an_outage_keeps_its_cause_which_quotes_no_secret(server, change, advice):
    ask(server, "ACL", "SETUSER", "ann", "on", f">{PASSWORD}", "~*", "+@all")
    ask(server, *change) if change else server.stop()
    url = server.url.replace("//", f"//ann:{PASSWORD}@")
    with pytest.raises(Outage, match=advice) as outage:
        run(url, "EVAL", "#!lua\nreturn redis.call('SET', KEYS[1], ARGV[1])", 1, "a", PRIVATE)
    assert isinstance(outage.value.__cause__, exceptions.RedisError)
    shown = "".join(traceback.format_exception(outage.value))
    assert PRIVATE not in shown and PASSWORD not in shown


def test_a_unix_socket_works(tmp_path):
    with LocalRedis(tmp_path, options=["--unixsocket", "socket"]):
        assert run(f"unix://{tmp_path}/socket?db=2", "SET", "a", 1)
