"""Other kinds of Redis than the one that `palate up` runs."""

from contextlib import ExitStack, contextmanager

from redis import Redis

from palate_service.local.conda import conda_programs
from palate_service.local.redis import LocalRedis
from palate_service.local.server import LOOPBACK, free_port
from tests.harness.deployment import eventually

SLOTS = 16_384
FLAVOURS = {
    "Redis 7": ("redis-server 7.*", "redis-server"),
    "Redis 8": ("redis-server 8.*", "redis-server"),
    "Valkey": ("valkey-server", "valkey-server"),
}


def redis_flavour(name, folder):
    package, program = FLAVOURS[name]
    return LocalRedis(folder, program=str(conda_programs(package) / program))


@contextmanager
def redis_cluster(folder, size=3):
    """The nodes of a cluster, each with an equal share of the slots."""
    with ExitStack() as stack:
        nodes, clients, bus_ports = [], [], [free_port() for _ in range(size)]
        for number, bus_port in enumerate(bus_ports):
            options = ["--cluster-enabled", "yes", "--cluster-port", str(bus_port)]
            nodes.append(stack.enter_context(LocalRedis(folder / f"node-{number}", 0, options)))
            clients.append(client := stack.enter_context(Redis.from_url(nodes[-1].url)))
            first, end = (n * SLOTS // size for n in (number, number + 1))
            client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            client.execute_command("CLUSTER", "MEET", LOOPBACK, nodes[0].port, bus_ports[0])
        eventually(lambda: all(c.cluster("info")["cluster_state"] == "ok" for c in clients))
        yield nodes


@contextmanager
def full(*urls):
    """These servers are out of memory while the block runs."""
    with ExitStack() as stack:
        for url in urls:
            client = stack.enter_context(Redis.from_url(url))
            client.config_set("maxmemory", 1)
            stack.callback(client.config_set, "maxmemory", 0)
        yield
