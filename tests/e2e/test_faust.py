"""Palate under Faust's own command, and with a user's agent added."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.harness.deployment import environment, eventually
from tests.harness.trial import Trial

EXAMPLES = Path(__file__).parents[2] / "examples"
FAUST = [sys.executable, "-m", "faust", "-A"]
AGENTS = ["intake", "recommender", "tagger", "auditor", "eraser", "item-checker", "label-checker"]
AGENTS += ["patcher", "reporter"]


def test_faust_lists_the_agents_with_no_servers(tmp_path):
    env = environment(prefix="shop", kafka_url="127.0.0.1:1")
    command = [*FAUST, "palate_service.app", "--json", "agents"]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, check=True)
    rows = {row["name"]: row for row in json.loads(done.stdout)}
    assert rows.keys() == {f"@shop.{name}" for name in AGENTS}
    assert rows["@shop.recommender"]["topic"] == "shop.event-log"


def test_faust_runs_the_worker_and_it_is_exact_across_a_kill(kafka, redis, tmp_path):
    command = [*FAUST, "palate_service.app", "worker"]
    with Trial(kafka.url, redis.url, tmp_path, ranking="content") as trial:
        worker = trial.start_worker(command=command)
        with trial.flowing():
            trial.wait_for_lists()
            worker.stop(signal.SIGKILL)
            worker = trial.start_worker(command=command)
        trial.assert_exact()
        assert worker.request("/table/")[0] == 404
        assert worker.stop() == 0
        assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_the_example_adds_an_ordinary_agent(kafka, redis, tmp_path, monkeypatch):
    def printed():
        lines = re.findall(r"^\{.*\}$", worker.log, re.MULTILINE)
        return {user_id: top for line in lines for user_id, top in json.loads(line).items()}

    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES), prepend=":")
    with Trial(kafka.url, redis.url, tmp_path) as trial:
        worker = trial.start_worker(command=[*FAUST, "own_agent", "worker"])
        trial.send_traffic(300)
        trial.send_events({"user_id": "u1", "type": "forget"})
        trial.assert_exact()
        tops = {u: found and found["items"][0]["item_id"] for u, found in trial.lists().items()}
        eventually(lambda: printed() == tops)
        assert worker.stop() == 0
