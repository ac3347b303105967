"""Other kinds of Redis than the one that `palate up` runs."""

import signal
from contextlib import ExitStack, contextmanager, suppress

import psutil
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

from palate_service.local.conda import conda_programs
from palate_service.local.redis import LocalRedis
from palate_service.local.server import LOOPBACK, Server, free_port
from tests.harness.deployment import eventually

SLOTS = 16_384
FAILURE_MS = 2000  # of silence, before a primary counts as failed
FAST_REPLICATION = ["--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"]
FLAVOURS = {
    "Redis 7": ("redis-server 7.*", "redis-server"),
    "Redis 8": ("redis-server 8.*", "redis-server"),
    "Valkey": ("valkey-server", "valkey-server"),
}


def redis_flavour(name, folder):
    package, program = FLAVOURS[name]
    return LocalRedis(folder, program=str(conda_programs(package) / program))


def redis_6_programs():
    """The folder of a Redis that is too old for Palate."""
    return conda_programs("redis-server 6.*")


def ask(server, *command):
    """A server's raw answer to one command."""
    with Redis(LOOPBACK, server.port, protocol=2, retry=Retry(NoBackoff(), 0)) as client:
        client.response_callbacks.clear()
        return client.execute_command(*command)


class Replicated(list):
    """Redis servers, of which each primary has a replica that can take over."""

    @contextmanager
    def failed(self, primary, how=signal.SIGKILL):
        """Kill a primary, or freeze it with SIGSTOP. The block runs once a replica has taken over,
        and is given that replica. Afterwards the old primary is back, as a replica."""
        self.wait_for_replicas()
        [replica] = [node for node in self if _follows(node) == primary.port]
        is_frozen = how == signal.SIGSTOP
        psutil.Process(primary.pid).suspend() if is_frozen else primary.stop(how)
        try:
            eventually(lambda: _is_primary(replica), 60)
            yield replica
        finally:
            psutil.Process(primary.pid).resume() if is_frozen else primary.start()
        eventually(lambda: _follows(primary) == replica.port, 60)

    def primaries(self):
        """Not while one has failed."""
        return [node for node in self if _is_primary(node)]

    def wait_for_replicas(self):
        eventually(lambda: sum(bool(_follows(node)) for node in self) * 2 == len(self), 60)


class Cluster(Replicated):
    @property
    def url(self):
        """With every node as a seed. A node's own `url` has only that one."""
        return f"redis://{_hosts(self)}"

    def primary_of(self, key):
        slot, shards = key_slot(key.encode()), ask(self[0], "CLUSTER", "SLOTS")
        [port] = [primary[1] for first, last, primary, *_ in shards if first <= slot <= last]
        return next(node for node in self if node.port == port)

    def wait_for_replicas(self):
        """Primaries vote only for a replica that they know of."""

        def is_known(node):
            lines = ask(node, "CLUSTER", "NODES")
            return lines.count(b"slave") * 2 == len(self) and b"fail" not in lines

        super().wait_for_replicas()
        eventually(lambda: all(map(is_known, self)), 60)


class SentinelSet(Replicated):
    NAME = "main"

    def __init__(self, nodes, sentinels):
        super().__init__(nodes)
        self.sentinels = sentinels
        self.url = f"redis+sentinel://{_hosts(sentinels)}/{self.NAME}/0"


@contextmanager
def redis_cluster(folder, size=3, replicas=False, options=()):
    """A cluster of `size` primaries with equal shares of the slots, then a replica of each."""
    if replicas:
        options = [*options, *FAST_REPLICATION, "--cluster-node-timeout", str(FAILURE_MS)]
        options += ["--cluster-replica-validity-factor", "0"]
    with ExitStack() as stack:
        nodes, bus_ports = Cluster(), []
        for number in range(size * 2 if replicas else size):
            bus_ports.append(free_port())
            own = ["--cluster-enabled", "yes", "--cluster-port", str(bus_ports[-1]), *options]
            nodes.append(node := stack.enter_context(LocalRedis(folder / f"node-{number}", 0, own)))
            ask(node, "CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            if number < size:
                first, end = (n * SLOTS // size for n in (number, number + 1))
                ask(node, "CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            for other, bus_port in zip(nodes[:-1], bus_ports, strict=False):
                ask(node, "CLUSTER", "MEET", LOOPBACK, other.port, bus_port)
        eventually(lambda: all(b"state:ok" in ask(node, "CLUSTER", "INFO") for node in nodes))
        if replicas:
            for primary, replica in zip(nodes, nodes[size:], strict=False):
                ask(replica, "CLUSTER", "REPLICATE", ask(primary, "CLUSTER", "MYID"))
            nodes.wait_for_replicas()
        yield nodes


@contextmanager
def redis_sentinels(folder, count=3):
    """A primary and its replica, watched by `count` Sentinels."""
    name = SentinelSet.NAME
    with ExitStack() as stack:
        primary = stack.enter_context(LocalRedis(folder / "node-0", 0, FAST_REPLICATION))
        following = [*FAST_REPLICATION, "--replicaof", LOOPBACK, str(primary.port)]
        replica = stack.enter_context(LocalRedis(folder / "node-1", 0, following))
        eventually(lambda: _follows(replica))
        lines = [
            f"sentinel monitor {name} {LOOPBACK} {primary.port} {count // 2 + 1}",
            f"sentinel down-after-milliseconds {name} {FAILURE_MS}",
            f"sentinel failover-timeout {name} {2 * FAILURE_MS}",
        ]
        sentinels = [
            stack.enter_context(sentinel(folder / f"sentinel-{n}", lines)) for n in range(count)
        ]
        for kind, expected in (("SENTINELS", count - 1), ("REPLICAS", 1)):
            eventually(
                lambda kind=kind, expected=expected: all(
                    len(ask(each, "SENTINEL", kind, name)) == expected for each in sentinels
                )
            )
        yield SentinelSet([primary, replica], sentinels)


def sentinel(folder, lines):
    folder.mkdir(parents=True)
    port, config = free_port(), folder / "sentinel.conf"
    config.write_text("\n".join([f"bind {LOOPBACK}", f"port {port}", *lines, ""]))
    program = conda_programs(FLAVOURS["Redis 8"][0]) / "redis-server"
    return Server("Sentinel", [str(program), str(config), "--sentinel"], folder, port)


def _is_primary(node):
    with suppress(RedisError):  # a Sentinel closes the connections of a node that it promotes
        return ask(node, "ROLE")[0] == b"master"


def _follows(node):
    """The port of the primary that a node is in step with, if it is a replica."""
    with suppress(RedisError):  # it may be loading
        role, *about = ask(node, "ROLE")
        return role == b"slave" and about[2] == b"connected" and about[1]


def _hosts(servers):
    return ",".join(f"{LOOPBACK}:{server.port}" for server in servers)


@contextmanager
def full(*urls):
    """These servers are out of memory while the block runs."""
    with ExitStack() as stack:
        for url in urls:
            client = stack.enter_context(Redis.from_url(url))
            client.config_set("maxmemory", 1)
            stack.callback(client.config_set, "maxmemory", 0)
        yield
