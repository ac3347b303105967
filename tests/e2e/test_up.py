import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from palate_service.local.kafka import LocalKafka
from palate_service.local.paths import cache_dir
from palate_service.local.redis import LocalRedis
from tests.harness.deployment import PALATE, Deployment, environment, eventually
from tests.harness.redis_servers import redis_6_programs
from tests.harness.samples import SAMPLE

pytestmark = pytest.mark.slow

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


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


def palate(folder, *arguments, **variables):
    command = [*PALATE, *map(str, arguments)]
    env = environment() | variables
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8")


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


@pytest.fixture(scope="module")
def running(kafka_installed, redis, tmp_path_factory):
    """The folder of a `palate up` that was started with Redis 6 first on PATH."""
    folder, cache = tmp_path_factory.mktemp("running"), tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(redis_6_programs()), prepend=os.pathsep)
        # The same downloads, but no record of any other `palate up` that a command could reach.
        (cache / "palate").mkdir()
        for download in filter(Path.is_dir, cache_dir().iterdir()):
            (cache / "palate" / download.name).symlink_to(download)
        patch.setenv("XDG_CACHE_HOME", str(cache))
        with up(folder / ".palate", "--ranking", "content") as (process, _):
            palate(folder, "status", "--wait").check_returncode()
            yield folder
            process.terminate()
            process.wait(60)


def test_a_folder_whose_own_deployment_is_stopped_uses_no_other(running, tmp_path):
    (tmp_path / ".palate").mkdir()
    books = SAMPLE / "books.jsonl"
    for command in (["send", "stray", "refresh"], ["import", "items", books], ["profile", "a"]):
        refused = palate(tmp_path, *command)
        assert refused.returncode == 1
        assert f"{tmp_path / '.palate'} is stopped" in refused.stderr
    assert "stray" not in palate(running, "tail", "events").stdout
    for command in (["settings"], ["topics"], ["import", "items", books, "--dry-run"]):
        palate(tmp_path, *command).check_returncode()
    urls = dict(line.split("=") for line in (running / ".palate/env").read_text().split())
    assert palate(tmp_path, "send", "ann", "refresh", **urls).stdout == "Sent.\n"


def test_a_command_that_falls_back_names_where_it_goes_once(running, tmp_path):
    (events := tmp_path / "events.jsonl").write_text('{"user_id": "bob", "type": "refresh"}')
    for command in (["send", "ann", "refresh"], ["import", "events", events], ["recommend", "a"]):
        done = palate(tmp_path, *command, "--json")
        assert json.loads(done.stdout)
        assert done.stderr.count(str(running / ".palate")) == 1
    assert not palate(running, "send", "ann", "refresh").stderr
    assert not palate(tmp_path, "topics").stderr


def test_json_is_utf_8_in_an_ascii_locale(running, tmp_path):
    text = "Zoë 🙂"
    records = {
        "items": [{"item_id": i, "title": text, "text": "same words"} for i in ("a", "b")],
        "labels": [{"message_id": n, "label": text + n, "text": f"word{n}"} for n in "12"],
        "events": [{"user_id": "zoe", "type": "read", "item_id": "a", "event_id": text}],
    }
    files = {kind: tmp_path / f"{kind}.jsonl" for kind in records}
    for kind, file in files.items():
        file.write_text("\n".join(map(json.dumps, records[kind])))
        palate(running, "import", kind, file).check_returncode()
    urls = [line.split("=")[1] for line in (running / ".palate/env").read_text().split()]
    refused = '{"id":\n 123456789012345678901234567890, "text": "Zoë 🙂"}'
    with Deployment(*urls, tmp_path, prefix="palate") as outside:
        outside.send_raw("palate.events", [(None, refused.encode())])
    (config := tmp_path / "palate.toml").write_text(f'exclude_ids = ["{text}"]', "utf-8")

    def output(*command):
        done = palate(running, *command, **ASCII_LOCALE, PALATE_CONFIG=str(config))
        assert done.returncode == 0, done.stderr
        return done.stdout

    for command in (
        ["status", "--wait"],
        ["settings"],
        ["import", "items", files["items"], "--dry-run"],
        ["recommend", "zoe"],
        ["similar", "a"],
        ["profile", "zoe"],
        ["classify", "word1"],
        ["dead-letters", "list"],
        ["tail", "items"],
        ["export", "similar", "--items", files["items"]],
    ):
        values = [json.loads(line) for line in output(*command, "--json").splitlines()]
        assert text in json.dumps(values, ensure_ascii=False), command
    assert text in output("tail", "items")
    assert text in output("export", "similar", "--items", files["items"])
    tailed = map(json.loads, output("tail", "events", "--json").splitlines())
    assert json.loads(refused) in [record["value"] for record in tailed]


def test_a_worker_on_redis_6_exits_naming_the_version_needed(kafka, tmp_path):
    with (
        LocalRedis(tmp_path, program=str(redis_6_programs() / "redis-server")) as old,
        Deployment(kafka.url, old.url, tmp_path) as deployment,
    ):
        worker = deployment.start_worker(wait=False, log_level="error")
        assert worker.process.wait(60) == 1
    [line] = worker.log.splitlines()  # at this level, not even the dashboard's address
    assert "needs Redis 7 or later" in line


def test_status_answers_on_a_kafka_that_no_group_has_used_yet(kafka_installed, redis, tmp_path):
    with LocalKafka(tmp_path / "kafka") as kafka, Deployment(kafka.url, redis.url, tmp_path) as new:
        new.create_topics()
        status = new.run("status", "--json", check=False)
    assert not status.stderr
    assert json.loads(status.stdout)["workers"] == []
