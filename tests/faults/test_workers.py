"""Workers that die, freeze, join and leave."""

import signal

import pytest

from tests.faults import faults
from tests.faults.faults import SOON_MISSED
from tests.harness.deployment import eventually
from tests.harness.traffic import ITEMS
from tests.harness.verdict import judge, stored_profiles

pytestmark = pytest.mark.slow


def test_a_kill_between_any_two_commit_steps_loses_and_repeats_nothing(trial):
    trial.publish_scenario()
    worker = trial.start_worker(command=SOON_MISSED)
    for step in faults.COMMIT_STEPS:
        with trial.flowing():
            faults.kill_at(trial, worker, step)
        worker = trial.start_worker(command=SOON_MISSED)
        verdict = trial.verdict()
        assert not verdict.faults, f"killed {step}: {verdict}"
    trial.assert_exact()


@pytest.mark.parametrize(
    ("guards", "step"), [(["marks"], "after event-log"), (["marks", "offset"], "after save")]
)
def test_without_the_replay_guards_the_same_kills_are_caught(trial, guards, step):
    trial.settings["ranking"] = "content"  # whose scores the verdict can check
    unguarded = (*SOON_MISSED, "--without", *guards)
    worker = trial.start_worker(command=unguarded)
    trial.send_traffic()
    trial.assert_exact()
    with trial.flowing():
        faults.kill_at(trial, worker, step)
    trial.start_worker(command=unguarded)
    [unsent] = trial.traffic.messages(1)
    verdict = trial.verdict()
    assert verdict.wrong_profiles
    assert verdict.wrong_lists
    assert list(verdict.missing_tags) == [unsent["message_id"]]


def test_workers_join_leave_die_and_freeze_under_traffic(trial):
    first = trial.start_worker()
    with trial.flowing():
        trial.publish_scenario()
        second, third = trial.start_workers(2)
        first.stop(signal.SIGKILL)
        assert faults.recovery_seconds(trial) < faults.RECOVERY_SECONDS
        faults.freeze_worker(trial, second)
        assert faults.terminate(third) < faults.SIGTERM_SECONDS
    trial.assert_exact(allow_stale=True)
    assert faults.terminate(second) < faults.SIGTERM_SECONDS


def test_a_woken_worker_writes_no_old_state_and_its_stale_lists_are_overwritten(trial):
    def freeze_and_supersede(sleeper, step, user_id, later):
        faults.arm(trial, sleeper, step, signal.SIGSTOP)
        trial.send_events({"user_id": user_id, "type": "read", "item_id": ITEMS[0]["item_id"]})
        eventually(lambda: sleeper.is_frozen)
        successor = trial.start_worker(command=SOON_MISSED)
        trial.send_events({"user_id": user_id} | later)
        trial.send_traffic()
        trial.assert_exact(allow_stale=True)
        sleeper.process.send_signal(signal.SIGCONT)
        return successor

    trial.publish_scenario()
    first = trial.start_worker(command=SOON_MISSED)
    second = freeze_and_supersede(first, "before save", "leaver", {"type": "forget"})
    eventually(lambda: "another worker took over" in first.log)
    assert "leaver" not in stored_profiles(trial)
    faults.terminate(first)
    trial.assert_exact()

    dislike = {"type": "delete", "item_id": ITEMS[1]["item_id"]}
    freeze_and_supersede(second, "before recommendations", "reader", dislike)
    eventually(lambda: judge(trial, trial.traffic).stale_lists == 2)  # one on each topic
    assert trial.assert_exact(allow_stale=True).stale_lists == 2


def test_a_woken_worker_undoes_no_patch_and_a_late_patch_undoes_no_newer_item(trial):
    def patch(worker, item_id, **changes):
        assert worker.request(f"/v1/items/{item_id}", changes, "PATCH")[0] == 202

    trial.send("items", [{"item_id": name} for name in ("patched", "replaced", "erased")])
    sleeper = trial.start_worker(command=SOON_MISSED)
    faults.arm(trial, sleeper, "before items", signal.SIGSTOP)
    trial.send_raw(trial.topic("item-patches"), [("patched", {"title": "First"})])
    eventually(lambda: sleeper.is_frozen)
    successor = trial.start_worker(command=SOON_MISSED)
    patch(successor, "patched", text="Second")
    trial.settle()
    written = trial.published("items")
    sleeper.process.send_signal(signal.SIGCONT)
    eventually(lambda: trial.published("items") >= written + 2)
    faults.terminate(sleeper)

    trial.configure("items", {"max.message.bytes": 300})  # which holds up the next patch
    patch(successor, "patched", tags=["x" * 300])
    faults.complaint(successor, "MessageSizeTooLarge")
    for item_id in ("replaced", "erased"):
        patch(successor, item_id, title="Older")
    trial.send("items", [{"item_id": "replaced", "title": "Newer"}])
    trial.send_raw(trial.topic("items"), [("erased", None)])
    patch(successor, "replaced", text="Newest")
    trial.configure("items", {"max.message.bytes": 1_048_588})
    trial.settle()
    faults.terminate(successor)
    faults.rewind(trial, "patcher", "item-patches")  # as if no commit had been made
    trial.start_worker(command=SOON_MISSED)
    trial.settle()
    items = trial.latest("items")
    assert list(items["patched"].values()) == ["patched", "First", "Second", ["x" * 300]]
    assert (list(items["replaced"].values()), items["erased"]) == (
        ["replaced", "Newer", "Newest"],
        None,
    )
