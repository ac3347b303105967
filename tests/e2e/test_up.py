import json
import signal
import subprocess
from contextlib import contextmanager

import psutil

from palate_service.local.kafka import LocalKafka
from tests.harness.deployment import PALATE, Deployment, environment, eventually
from tests.harness.samples import SAMPLE


@contextmanager
def up(data_dir, *flags):
    process = subprocess.Popen([*PALATE, "up", "--data-dir", data_dir, *flags], env=environment())
    try:
        eventually(lambda: process.poll() is not None or (data_dir / "env").exists(), 200)
        assert process.poll() is None
        yield process, psutil.Process(process.pid).children()
    finally:
        process.kill()
        process.wait()


def palate(folder, *arguments):
    command = [*PALATE, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)


def are_gone(processes):
    return not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)


def test_data_survives_a_restart_and_no_server_outlives_any_exit(kafka_installed, tmp_path):
    # The other commands find the servers through this folder, with no settings.
    folder = tmp_path / "with space, é"
    data_dir = folder / ".palate"
    with up(data_dir, "--ranking", "content") as (process, servers):
        assert "already running" in palate(folder, "up").stderr
        palate(folder, "import", "items", SAMPLE / "books.jsonl").check_returncode()
        palate(folder, "send", "ann", "read", "dracula").check_returncode()
        palate(folder, "status", "--wait").check_returncode()
        before = json.loads(palate(folder, "recommend", "ann", "--json").stdout)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert len(servers) == 4
        assert are_gone(servers)

    with up(data_dir, "--ranking", "content") as (process, servers):
        palate(folder, "status", "--wait").check_returncode()
        assert len(before["items"]) == 10
        assert json.loads(palate(folder, "recommend", "ann", "--json").stdout) == before
        process.kill()
        eventually(lambda: are_gone(servers), 60)


def test_status_answers_on_a_kafka_that_no_group_has_used_yet(kafka_installed, redis, tmp_path):
    with LocalKafka(tmp_path / "kafka") as kafka, Deployment(kafka.url, redis.url, tmp_path) as new:
        new.create_topics()
        status = new.run("status", "--json", check=False)
    assert not status.stderr
    assert json.loads(status.stdout)["workers"] == []
