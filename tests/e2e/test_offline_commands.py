"""Commands that need no servers, and what the others say without any."""

import csv
import json
import random
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from palate_service.local.server import free_port
from palate_service.settings.loading import settings_from
from tests.harness.deployment import PALATE, environment
from tests.harness.oracle import Oracle
from tests.harness.samples import BOOKS, SAMPLE

ITEMS = [book for book in BOOKS if ascii(book) == repr(book)]


@pytest.fixture
def palate(tmp_path):
    def run(*arguments, code=0, **settings):
        command, env = [*PALATE, *map(str, arguments)], environment(**settings)
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture
def log(tmp_path):
    """Each user reads within one run of neighbouring books, which share a genre."""
    chance = random.Random(0)
    events = [
        {
            "user_id": f"u{user}",
            "type": "read",
            "item_id": chance.choice(ITEMS[user:][:12])["item_id"],
        }
        for _ in range(6)
        for user in range(120)
    ]
    (tmp_path / "items.jsonl").write_text("\n".join(map(json.dumps, ITEMS)))
    rows = [f"{event['user_id']};{event['item_id']}" for event in events]
    (tmp_path / "clicks.csv").write_text("\r\n".join(["Wer;Was", *rows]), "utf-16")
    flags = "--items items.jsonl --events clicks.csv --type read --map user_id=Wer"
    return events, f"{flags} --events-map item_id=Was --events-encoding utf-16".split()


def test_exported_lists_follow_the_formula(palate, log):
    events, flags = log
    done = palate(
        "export", "recommendations", *flags, "--json", ranking="content", stop_words="none"
    )
    lists = {found["user_id"]: found for found in map(json.loads, done.stdout.splitlines())}
    assert Oracle(ITEMS).faults(lists, events) == {}


@pytest.mark.parametrize("command", ["export recommendations", "evaluate recommendations", "tune"])
def test_a_replay_forgets_met_items_as_a_worker_would(palate, log, command):
    def result(**limit):
        flags = [*command.split(), *log[1], "--json"]
        return palate(*flags, ranking="content", alpha=0, **limit).stdout

    assert result(max_met_items=1) != result(max_met_items=6) == result()


def test_exported_similar_items_are_inert_in_a_spreadsheet(palate, tmp_path):
    (tmp_path / "items.csv").write_text("id,title\n1,=SUM(whale)\n2,whale tale\n3,tale\n")
    palate("export", "similar", "--items", "items.csv", "--output", "similar.csv", "--top-k", 1)
    rows = list(csv.DictReader((tmp_path / "similar.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["title"], row["similar_item_id"]) for row in rows] == [
        ("'=SUM(whale)", "2"),
        ("whale tale", "3"),
        ("tale", "2"),
    ]


def test_evaluating_shows_that_taste_beats_popularity(palate, log, tmp_path):
    done = palate("evaluate", "recommendations", *log[1], "--json", "--plot", "chart.svg")
    ndcg = {name: q["ndcg"] for name, q in json.loads(done.stdout)["rankings"].items()}
    assert ndcg.keys() == {"blend", "content", "popularity", "trending"}
    assert ndcg["blend"]["low"] > ndcg["popularity"]["high"]
    assert "NDCG@10" in (tmp_path / "chart.svg").read_text()


def test_evaluating_takes_a_scenario_and_says_that_a_log_has_no_times(palate, log, tmp_path):
    (tmp_path / "lists.toml").write_text('[again]\nrepeats = "allow"\nk = 3')
    command = "evaluate", "recommendations", *log[1], "--scenarios", "lists.toml"
    shown = palate(*command, "--scenario", "again").stdout
    assert all(part in shown for part in ("has no times", "favourites", "NDCG@3"))
    assert "choose one of again" in palate(*command, code=1).stderr


def test_tuning_prints_settings_to_paste(palate, log):
    pasted = tomllib.loads(palate("tune", *log[1]).stdout)
    assert settings_from(pasted).betas.alpha == pasted["alpha"]


def test_tags_are_cross_validated_on_one_file(palate, tmp_path):
    shown = palate("evaluate", "tags", "--train", SAMPLE / "labels.jsonl", "--plot", "t.png").stdout
    assert all(part in shown for part in ("of 160)", "Precision", "Confusion", "Calibration"))
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_bad_rows_stop_an_evaluation_unless_skipped(palate, tmp_path):
    (tmp_path / "labels.jsonl").write_bytes((SAMPLE / "labels.jsonl").read_bytes() + b"{oops\n")
    command = ["evaluate", "tags", "--train", "labels.jsonl", "--json"]
    assert "line 161" in palate(*command, code=1).stderr
    assert json.loads(palate(*command, "--skip-bad").stdout)["examples"] == 160


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["status"], "PALATE_KAFKA_URL"),
        (["recommend", "ann"], "PALATE_REDIS_URL"),
        (["send", "ann", "rate", "emma"], "needs a `rating`"),
        (["worker", "--alpha", "2"], "--alpha"),
        (["import", "items", "absent.csv"], "absent.csv"),
        (["recommend", "ann", "--ranking", "content"], "give it --ranking"),
        (["export", "similar", "--items", "a.csv", "-o", "./a.csv"], "another --output"),
    ],
)
def test_a_failure_is_one_line_that_says_what_to_do(palate, arguments, advice):
    nothing = f"127.0.0.1:{free_port()}"
    done = palate(*arguments, code=1, kafka_url=nothing, redis_url=f"redis://{nothing}")
    [line] = done.stderr.splitlines()
    assert advice in line


def test_the_compose_files_health_checks_use_nothing_that_needs_docker_engine_25():
    compose = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())
    for service in compose["services"].values():
        assert service["healthcheck"].keys() <= {"test", "interval", "timeout", "start_period"}
