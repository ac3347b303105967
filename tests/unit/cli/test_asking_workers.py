"""What the commands do with a worker's answer, and with none."""

import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import msgspec
import pytest
from typer.testing import CliRunner

from palate.classify.settings import ModelSettings
from palate.classify.tagger import Tagger
from palate.recommend.ranking import REASON_KINDS
from palate.records import Label, Message
from palate_service.cli import api
from palate_service.cli.main import application


@pytest.fixture
def run(monkeypatch):
    """Runs a command on a stand-in worker for each answer. One with None hangs up instead."""
    asked = []

    class Worker(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            asked.append(self.server.answer)
            if self.server.answer is not None:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(msgspec.json.encode(self.server.answer))

    def run(arguments, *answers):
        with ExitStack() as stack:
            urls = []
            for answer in answers:
                server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Worker))
                server.answer = answer
                threading.Thread(target=server.serve_forever, args=[0.01]).start()
                stack.callback(server.shutdown)
                urls.append(f"http://127.0.0.1:{server.server_port}")
            monkeypatch.setattr(api, "_worker_urls", lambda settings: urls)
            return CliRunner().invoke(
                application(), arguments, obj={"redis_url": "unix:///unused"}
            ), asked

    return run


@pytest.fixture(scope="module")
def tag():
    tagger = Tagger()
    tagger.configure("default", ModelSettings(multi_label=True))
    kinds = {"funny war": ["comedy", "war"], "ghost": ["horror"], "tax form": []}
    labels = [Label(f"{x}{n}", text=x, labels=kinds[x]) for x in kinds for n in range(5)]
    tagger.apply([(offset, label.key, label) for offset, label in enumerate(labels)])
    return lambda text: tagger.tag([Message("1", text)])[0]


@pytest.mark.parametrize(
    ("text", "shown"), [("funny war", "comedy, war"), ("tax form", "no label")]
)
def test_classify_shows_all_of_a_tags_labels(run, tag, text, shown):
    result, _ = run(["classify", text], tag(text))
    assert result.stdout.startswith(f"{shown} (")


def test_every_kind_of_reason_is_put_in_words(run):
    reasons = [{"kind": kind} for kind in REASON_KINDS]
    reasons += [{"kind": "content", "item_id": "7", "title": "Emma"}, None]
    places = [{"item_id": "a", "score": 0.5, "because": because} for because in reasons]
    result, _ = run(["recommend", "ann"], {"items": places})
    assert [line.partition("0.500")[2].strip() for line in result.stdout.splitlines()[2:]] == [
        *("fits the profile", "goes with the history", "trending", "new", "taken before"),
        *("like Emma", ""),
    ]


def test_small_scores_keep_their_digits(run):
    places = [{"item_id": "a", "score": score} for score in (0.99, 0.000123)]
    result, _ = run(["recommend", "ann"], {"items": places})
    assert [line.split()[2] for line in result.stdout.splitlines()[2:]] == ["0.990", "0.000123"]


def test_a_question_goes_to_the_next_worker_if_one_hangs_up(run, tag):
    result, asked = run(["classify", "ghost"], None, tag("ghost"))
    assert (result.stdout.split()[0], len(asked)) == ("horror", 2)


def test_an_undo_is_never_sent_to_a_second_worker(run):
    result, asked = run(["labels", "undo", "--message", "1"], None, {"accepted": 1})
    assert asked == [None]
    assert "may have made the change" in str(result.exception)
