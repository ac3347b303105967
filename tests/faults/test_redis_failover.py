"""A Redis primary fails under a worker, and its replica takes over."""

import signal

import pytest

from tests.faults.faults import RECOVERY_SECONDS
from tests.harness.redis_servers import ask, redis_cluster

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL], ids=["frozen", "killed"])
def test_lists_flow_after_the_only_seed_of_a_cluster_fails(new_trial, tmp_path, how):
    prefix = f"failover-{how.name}"
    with redis_cluster(tmp_path, replicas=True) as nodes:
        primary = nodes.primary_of(f"{prefix}:users:0")
        with new_trial(primary.url, prefix=prefix) as trial:
            trial.start_worker()
            with trial.flowing():
                trial.wait_for_lists()
                with nodes.failed(primary, how) as replica:
                    trial.wait_for_lists(RECOVERY_SECONDS)
                    assert ask(replica, "HLEN", f"{prefix}:users:0") > 1
            trial.assert_exact(allow_stale=True)
