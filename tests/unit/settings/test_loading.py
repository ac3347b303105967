import os

import pytest

from palate_service.cli.common import split_setting_flags
from palate_service.errors import UserError
from palate_service.settings.flat import SETTINGS, flatten
from palate_service.settings.loading import load_settings, stop_words
from palate_service.settings.redis_url import RedisUrl


@pytest.fixture(autouse=True)
def nothing_set(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("PALATE_")]:
        monkeypatch.delenv(name)


def test_the_defaults_are_the_contracts():
    found = {name: setting.value_in(load_settings()) for name, setting in SETTINGS.items()}
    expected = {
        "kafka_url": "localhost:9092",
        "redis_url": "redis://localhost:6379/0",
        "prefix": "palate",
        "partitions": 12,
        "alpha": 0.8,
        "top_k": 10,
        "ranking": "blend",
        "stop_words": "auto",
        "idf": "smooth",
        "ngrams": 1,
        "tagger": "bayes",
        "http_host": "127.0.0.1",
        "http_port": 6066,
    }
    assert found.items() >= expected.items()


def test_no_two_settings_share_a_name():
    assert len(list(flatten())) == len(SETTINGS)


def test_flags_beat_variables_which_beat_the_file(monkeypatch, tmp_path):
    (tmp_path / "palate.toml").write_text("\ufeffalpha = 0.1\r\ntop_k = 1\r\nngrams = 2\r\n")
    monkeypatch.setenv("PALATE_ALPHA", "0.2")
    monkeypatch.setenv("PALATE_TOP_K", "2")
    settings = load_settings({"alpha": "0.3"})
    assert (settings.betas.alpha, settings.top_k, settings.content.ngrams) == (0.3, 2, 2)


def test_any_setting_is_a_flag_and_lists_and_tables_add_up():
    line = "worker --review --event-types buy=2 --event-types=skip=-1 --exclude-ids 7,a -- --alpha"
    flags, others = split_setting_flags(line.split())
    settings = load_settings(flags)
    assert others == ["worker", "--", "--alpha"]
    assert settings.review is True
    assert settings.betas.event_types == {"buy": 2, "skip": -1}
    assert settings.filters.exclude_ids == ("7", "a")


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("ALPHA", "1.5", "PALATE_ALPHA.*<= 1"),
        ("ALPHA", "nan", "PALATE_ALPHA"),
        ("TOP_K", "ten", "PALATE_TOP_K"),
        ("TOPK", "3", "Did you mean PALATE_TOP_K"),
        ("RANKING", "best", "blend, content"),
        ("PREFIX", "a:b", "PALATE_PREFIX"),
        ("EVENT_TYPES", "purchase", "PALATE_EVENT_TYPES"),
        ("EVENT_TYPES", "read=2", "built-in"),
        ("KAFKA_URL", "broker", "host:port"),
        ("KAFKA_USERNAME", "ann", "together"),
        ("LOW_RATING", "4.5", "low_rating < high_rating"),
    ],
)
def test_a_bad_setting_gets_one_line_of_advice(monkeypatch, name, value, advice):
    monkeypatch.setenv(f"PALATE_{name}", value)
    with pytest.raises(UserError, match=advice) as refusal:
        load_settings()
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("alpah = 1", "Did you mean alpha"),
        ("alpha = ", "TOML"),
        ('[[sources]]\ntopic = "t"\nfeilds = {}', "feilds"),
        ('[[sources]]\ntopic = "t"\n[[sources]]\ntopic = "t"', "same topic"),
    ],
)
def test_a_bad_file_gets_advice(tmp_path, text, advice):
    (tmp_path / "palate.toml").write_text(text)
    with pytest.raises(UserError, match=advice):
        load_settings()


@pytest.mark.parametrize(
    "flags",
    [
        {"redis_url": "redis://:hunter2/x@host:6379"},
        {"redis_url": "redis://:12/hunter2@host:6379"},
        {"redis_url": ":hunter2@host"},
        {"redis_url": "redis://ann:hunter2%40host:6379"},
        {"redis_url": "redis://:hunter2@a:1,b:x"},
        {"redis_url": "redis://:hunter2@a:1,"},
        {"redis_url": "redis+sentinel://:hunter2@a:1,b:2"},
        {"kafka_url": "ann:hunter2@host:9092"},
        {"http_token": "hunter2"},
    ],
)
def test_a_refusal_never_quotes_a_secret(flags):
    with pytest.raises(UserError) as refusal:
        load_settings(flags)
    assert "hunter2" not in str(refusal.value)


def test_shown_settings_hide_secrets():
    secrets = {"redis_url": "rediss://ann:hunter2@host:1/0?password=hunter2"}
    secrets |= {"kafka_username": "ann", "kafka_password": "hunter2", "http_token": "hunter2" * 3}
    settings = load_settings(secrets)
    assert "hunter2" not in str([setting.shown_in(settings) for setting in SETTINGS.values()])


@pytest.mark.parametrize(
    ("text", "shown", "seeds", "name"),
    [
        ("redis://", "redis://", [("localhost", 6379)], None),
        ("unix://:hunter2@/run/redis", "unix:///run/redis", [], None),
        ("redis://:hunter2,@a,b:7", "redis://a,b:7", [("a", 6379), ("b", 7)], None),
        ("rediss://[::1]:1,[::2]:2", "rediss://[::1]:1,[::2]:2", [("::1", 1), ("::2", 2)], None),
        (
            "rediss+sentinel://ann:hunter2@a,b:7/main/2?sentinel_password=hunter2",
            "rediss+sentinel://a,b:7/main/2",
            [("a", 26379), ("b", 7)],
            "main",
        ),
    ],
)
def test_each_form_of_redis_url_is_read_and_shown_without_secrets(text, shown, seeds, name):
    assert RedisUrl.parse(text)[:3] == (shown, seeds, name)
    assert SETTINGS["redis_url"].shown_in(load_settings({"redis_url": text})) == shown


def test_stop_words_may_come_from_a_file(tmp_path):
    (tmp_path / "words.txt").write_text("\ufeffDer\r\ndie, das\r\n\r\n")
    assert stop_words(load_settings({"stop_words": "words.txt"})) == {"der", "die", "das"}
    with pytest.raises(UserError, match="english, none or a UTF-8 file"):
        stop_words(load_settings({"stop_words": "german"}))
