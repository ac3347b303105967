import json
from pathlib import Path

from palate_service.asyncapi import asyncapi_document
from palate_service.settings.schema import Settings
from palate_service.topics import Topics

COMMITTED = Path(__file__).parents[3] / "docs" / "asyncapi.json"


def test_the_committed_document_has_not_drifted():
    fix = "run: python -m palate_service.asyncapi > docs/asyncapi.json"
    assert json.loads(COMMITTED.read_text()) == json.loads(json.dumps(asyncapi_document())), fix


def test_the_channels_are_the_public_topics_with_their_cleanup():
    topics = Topics(Settings(review=True))
    planned = {
        plan.name: [plan.config["cleanup.policy"]]
        for plan in [*topics.plans, topics.list_plan("mail", 1)]
        if plan.name
        not in (
            topics.log,
            topics.training_batches,
            topics.label_history,
            topics.models,
            topics.outcomes,
            topics.item_patches,
            topics.scenarios,
        )
    }
    described = {
        channel["address"].format(prefix="palate", scenario="mail"): channel["bindings"]["kafka"]
        for channel in asyncapi_document()["channels"].values()
    }
    assert planned == {n: b["topicConfiguration"]["cleanup.policy"] for n, b in described.items()}
