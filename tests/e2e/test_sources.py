"""Someone else's topics, and dead letters."""

import json

from tests.harness.deployment import eventually
from tests.harness.samples import BOOKS, LABELS

SOURCES = """
ranking = "content"

[[sources]]
topic = "{clicks}"
start = "latest"
fields = {{ user_id = "actor.id", item_id = "page.slug", type = "name" }}
types = {{ page_view = "read", scroll = "ignore", share = "{share}" }}

[[sources]]
topic = "{inbox}"
kind = "messages"
fields = {{ text = "mail.body", "fields.sender" = "mail.from" }}

[[sources]]
topic = "{reports}"
kind = "labels"
debezium = true
"""


def click(user, name, slug="dracula"):
    return None, {"actor": {"id": user}, "name": name, "page": {"slug": slug}}


def test_existing_topics_are_mapped_and_never_written(deployment):
    clicks, inbox = deployment.topic("their-clicks"), deployment.topic("their-inbox")
    reports = deployment.topic("their-reports")
    topics = {"clicks": clicks, "inbox": inbox, "reports": reports}
    config = deployment.folder / "palate.toml"
    config.write_text(SOURCES.format(**topics, share="unheard-of"))
    deployment.create_topics()
    deployment.create_topic(clicks, 2)
    deployment.create_topic(inbox, 1)
    deployment.create_topic(reports, 1)
    deployment.send("items", BOOKS)
    deployment.send("labels", LABELS)
    deployment.send_raw(clicks, [click("before", "page_view")])
    deployment.send_raw(inbox, [("k", {"mail": {"body": "Claim your free prize", "from": "a"}})])
    worker = deployment.start_worker()
    deployment.send_raw(clicks, [click(1, "page_view"), click(2, "scroll"), click(3, "share")])
    deployment.settle()

    assert deployment.lists().keys() == {"1"}
    assert deployment.lists()["1"]["items"][0]["because"]["item_id"] == "dracula"
    assert [tag["label"] for tag in deployment.tags()] == ["spam"]
    assert f'palate_ignored_total{{topic="{clicks}"}} 1.0' in worker.request("/metrics")[1]
    [letter] = json.loads(deployment.run("dead-letters", "list", "--json").stdout)
    assert (letter["topic"], json.loads(letter["value"])) == (clicks, click(3, "share")[1])

    config.write_text(SOURCES.format(**topics, share="read"))
    assert json.loads(deployment.run("dead-letters", "resend", "--json").stdout)["sent"] == 1
    eventually(lambda: "3" in deployment.lists())
    assert deployment.published("their-clicks") == 4

    moderators = {"message_id": "m", "model": "acme", "label": "ham", "text": "Hi"}
    anns, bobs = (moderators | {"label": "spam", "user_id": user} for user in ("ann", "bob"))
    rows = [{"op": "c", "after": row} for row in (moderators, anns, bobs)]
    rows += [{"op": "d", "before": anns}, None]
    deployment.send_raw(reports, [('{"message_id": "m"}', row) for row in rows])
    deployment.settle()
    given = worker.request("/v1/labels?model=acme&replaced=true")[1]["labels"]
    assert [label.get("user_id") for label in given] == ["bob", None]
    assert deployment.latest("labels")["acme:m"] == moderators


def test_dead_letters_are_sent_again_once_and_only_when_they_would_pass(deployment):
    worker = deployment.start_worker(ranking="content")
    share = {"user_id": "ann", "type": "share", "item_id": "emma"}
    deployment.send_raw(deployment.topic("events"), [("ann", share), ("ann", b"\x1b[2J{")])
    assert deployment.settle()["dead_letters"] == 2
    listed = deployment.run("dead-letters", "list", "--topic", "events").stdout
    assert "unknown `type`" in listed
    assert "\x1b[2J" not in listed

    def resend():
        return json.loads(deployment.run("dead-letters", "resend", "--json").stdout)["sent"]

    assert resend() == 0
    worker.stop()
    deployment.settings["event_types"] = "share=2"
    deployment.start_worker(ranking="content")
    assert (resend(), resend()) == (1, 0)
    assert deployment.settle()["users"] == 1
