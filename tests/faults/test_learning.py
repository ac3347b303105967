"""What the blend learns is shared, outlives a worker, and counts no like twice."""

from palate.recommend.blend import snapshots
from palate.recommend.blend.memory import Memory
from palate.recommend.blend.mix import Mix
from tests.faults import faults
from tests.faults.faults import SOON_MISSED
from tests.harness.verdict import redis_client


def learned_by(trial, worker):
    """Stop the worker, and take the snapshot that it leaves."""
    key = f"{trial.settings['prefix']}:{{blend}}"
    with redis_client(trial.settings["redis_url"]) as client:
        client.delete(key)
        faults.terminate(worker)
        return b"".join(client.lrange(key, 1, -1))


def likes_in(learned):
    memory = Memory.empty(1000)
    snapshots.load(learned, memory, Mix({}))
    return memory.clock


def test_workers_learn_alike_through_a_restart_a_kill_and_a_rebuild(new_trial, redis):
    with new_trial(ranking="blend") as trial:
        steady, restarted = trial.start_workers(2, command=SOON_MISSED)
        trial.wait_for_lists()
        trial.send_traffic(2000)
        trial.settle()
        assert likes_in(learned_by(trial, restarted)) == trial.traffic.first_likes

        # From here on, only the snapshot knows of the first lessons. Then they all come again.
        taught = [(None, record.value()) for record in trial.read("lessons")]
        trial.drop_records("lessons")
        restarted = trial.start_worker(command=SOON_MISSED)
        trial.send_raw(trial.topic("lessons"), taught)
        with trial.flowing():
            faults.kill_at(trial, restarted, "after lessons")
        restarted = trial.start_worker(command=SOON_MISSED)
        trial.settle()
        faults.wipe(redis)
        trial.assert_exact(allow_stale=True)

        learned = learned_by(trial, restarted)
        assert learned == learned_by(trial, steady)
        # A new owner does not know who was lately forgotten, and counts their likes too.
        assert 0.9 * trial.traffic.first_likes < likes_in(learned) <= trial.traffic.all_first_likes
