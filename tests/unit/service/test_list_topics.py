"""What a worker publishes, and when it counts an embargo as ended."""

from types import SimpleNamespace

import msgspec

from palate.recommend.lists.scenarios import Scenario
from palate.records import Item, Recommendation, Recommendations
from palate_service.agents.recommender.lists import encode_to_fit
from palate_service.context import Context
from palate_service.settings.loading import settings_from


def record(key, value, seconds=0):
    encoded = value and msgspec.json.encode(value)
    return SimpleNamespace(key=key.encode(), value=encoded, offset=0, timestamp=seconds * 1000)


def test_a_default_that_needs_the_blend_gives_way_to_the_settings_under_content():
    context = Context(settings_from({"ranking": "content"}))
    for scenario, k in [(Scenario(k=3), 3), (Scenario(k=4, source="popular"), None)]:
        changed = context.scenarios.changes({"default": scenario}, 1.0)
        context.scenario_replica.apply([record(*pair) for pair in changed.items()])
        assert context.list_topics.targets["default"].stored.scenario.k == k


def test_a_list_that_kafka_would_refuse_loses_its_last_fields_and_then_its_last_places():
    def fitted(id_size, text_size):
        fields = {"text": "x" * text_size}
        places = [Recommendation(f"{n:0{id_size}}", 1, None, fields) for n in range(1000)]
        value = encode_to_fit(Recommendations("ann", places, None, 1, ""))
        assert 880_000 < len(value) <= 900_000
        return msgspec.json.decode(value)["items"]

    has_fields = ["fields" in place for place in fitted(3, 1500)]
    assert (len(has_fields), has_fields) == (1000, sorted(has_fields, reverse=True))
    places = fitted(1000, 1)
    assert places == [{"item_id": f"{n:01000}", "score": 1} for n in range(len(places))]


def test_an_embargo_ends_at_its_time_or_when_lifted_and_never_if_its_item_is_withdrawn():
    items = Context(settings_from({"ranking": "content"})).items

    def write(seconds, item_id, **fields):
        items.apply([record(item_id, Item(item_id, **fields), seconds)])

    write(100, "old", published_at=50)
    for item_id in ("postponed", "hidden", "lifted", "edited"):
        write(100, item_id, published_at=300 if item_id == "edited" else 200)
    write(110, "postponed", published_at=400)
    write(110, "hidden", published_at=200, available=False)
    assert items.released_at(120) == 0
    write(130, "lifted")
    assert items.released_at(250) == 130
    write(310, "edited", published_at=300, title="Corrected")
    assert [items.released_at(now) for now in (399, 400)] == [300, 400]
