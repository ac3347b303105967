"""Redis Cluster, and neighbours on the same servers."""

import signal

import pytest
from redis import Redis

from tests.faults import faults
from tests.harness.deployment import eventually
from tests.harness.redis_servers import redis_cluster
from tests.harness.traffic import ITEMS

pytestmark = pytest.mark.slow


def test_profiles_shard_over_a_cluster_and_a_node_that_loses_them_is_healed(new_trial, tmp_path):
    with (
        redis_cluster(tmp_path) as nodes,
        new_trial(nodes[0].url, prefix="sharded", partitions=12) as trial,
    ):
        trial.start_worker()
        with trial.flowing():
            trial.wait_for_lists()
            faults.outage(trial, faults.down(nodes[0], signal.SIGKILL), "Redis")
            Redis.from_url(nodes[1].url).flushall()
            trial.wait_for_lists()
        trial.assert_exact()
        assert all(Redis.from_url(node.url).keys("sharded:users:*") for node in nodes)


def test_two_prefixes_never_touch_each_other(new_trial):
    # The same users and message ids, under prefixes of which one starts the other.
    with (
        new_trial(prefix="shop", seed=1) as shop,
        new_trial(prefix="shop.events", seed=2, partitions=2) as neighbour,
    ):
        starting = shop.start_worker(wait=False)
        neighbour.start_worker()
        eventually(starting.is_ready)
        shop.send_traffic()
        neighbour.send_traffic(2000)
        neighbour.send_raw(neighbour.topic("events"), [(None, b"poison")])
        shop.assert_exact()
        neighbour.assert_exact()
        assert (len(shop.dead_letters()), len(neighbour.dead_letters())) == (0, 1)
        assert len(shop.tags()) == shop.traffic.message_count
        assert len(shop.settle()["workers"]) == 1


def test_a_request_gets_its_fresh_list_whichever_worker_owns_the_user(new_trial):
    with new_trial() as trial:
        workers = trial.start_workers(2)
        trial.settle()
        for user in range(6):
            met = [ITEMS[user]["item_id"]]
            for worker in workers * 2:
                event = {"user_id": f"waiter{user}", "type": "read", "item_id": met[-1]}
                places = worker.request("/v1/events?wait=true", event)[1]["list"]["items"]
                listed = [place["item_id"] for place in places]
                assert listed
                assert not set(met) & set(listed)
                met.append(listed[0])
