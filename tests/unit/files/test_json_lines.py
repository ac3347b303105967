import json

import pytest

from palate.inputs.decoding import Limits, RecordDecoder
from palate.records import Item
from palate_service.errors import UserError


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


@pytest.mark.parametrize(
    ("kind", "record"),
    [
        ("items", {"item_id": "7.0", "title": " <b>a</b> ", "tags": ["x|y"], "category": "c"}),
        ("items", {"item_id": 2**70, "links": [1], "available": False, "published_at": 12}),
        ("events", {"user_id": 1, "type": "read", "item_id": 2, "event_id": 3, "dwell": 1}),
        (
            "events",
            {"user_id": 1, "type": "refresh", "event_id": 3, "filters": {"exclude_ids": [1]}},
        ),
        ("labels", {"message_id": 1, "label": 0, "text": "", "fields": {"a": [1]}, "model": "m"}),
        ("messages", {"message_id": "NULL", "text": "a\r\nb", "subject": "c"}),
    ],
)
def test_a_record_in_the_contract_means_what_it_does_to_the_worker(read, kind, record):
    decode = getattr(RecordDecoder(Limits()), kind[:-1])
    assert read(kind, lines(record)).records == [decode(json.dumps(record).encode())]


def test_a_familiar_key_outside_the_contract_is_pointed_out(read):
    assert "--map text=summary" in read("items", lines({"item_id": 1, "summary": "a"})).notes


def test_text_and_label_are_enough_and_stay_as_written(read):
    (label,) = read("labels", lines({"text": " e\u0301 ", "label": "a"})).records
    assert (label.text, label.label, label.model) == (" e\u0301 ", "a", "default")


def test_nested_keys_are_recognised_or_mapped_by_dotted_path(read):
    text = lines({"user": {"id": 2**64}, "cart": [{"sku": 7.0}], "stars": "4.5", "ts": 17 * 10**14})
    (event,) = read("events", text, map=("item_id=cart.0.sku",)).records
    assert (event.user_id, event.item_id, event.rating) == (str(2**64), "7", 4.5)
    assert event.timestamp == 1.7e9


def test_a_field_that_first_appears_far_down_is_read(read):
    text = lines(
        *[{"id": n, "name": "a"} for n in range(1200)], {"id": "z", "tags": ["t"], "x": "y"}
    )
    assert read("items", text, map=("text=x",)).records[-1] == Item("z", None, "y", ["t"])
    with pytest.raises(UserError, match="--map text=q names no column"):
        read("items", text, map=("text=q",))


def test_mapped_fields_join_those_already_there(read):
    text = lines({"message_id": 1, "text": "a", "fields": {"age": 3}, "from": {"name": "ann"}})
    (message,) = read("messages", text, map=("fields.sender=from.name",)).records
    assert message.fields == {"age": 3, "sender": "ann"}


def test_bad_lines_are_named_and_the_rest_are_read(read):
    text = '\ufeff{"item_id": 1}\r\n\n{"item_id": \n[1]\n{"item_id": 1e17}\n{"title": "a"}\n'
    text += '{"item_id": 2, "text": NaN}\n{"a":' + "[" * 100_000 + lines({"item_id": "x" * 300})
    result = read("items", text + lines({"item_id": "x" * 300}, {"item_id": 3}))
    assert [item.item_id for item in result.records] == ["1", "3"]
    causes = {3: "JSON", 4: "object", 5: "spreadsheet", 6: "item_id", 7: "NaN", 8: "deep", 9: "256"}
    assert result.bad.keys() == causes.keys()
    assert all(cause in result.bad[line] for line, cause in causes.items())


def test_a_record_stays_as_written_beside_one_that_must_be_converted(read):
    event = {"user_id": 1, "type": "read", "item_id": 2, "timestamp": "20240301"}
    others = event | {"type": "Click", "timestamp": "2 March 2024"}, event | {"type": "ignore"}
    result = read("events", lines(event, *others, event))
    days = [(x.type, (x.timestamp - 1709251200) / 86_400) for x in result.records]
    assert (days, result.lines) == ([("read", 0), ("read", 0), ("click", 1)], [1, 4, 2])
