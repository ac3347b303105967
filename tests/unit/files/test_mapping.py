import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.decoding import Limits, RecordDecoder
from palate.mapping import Source, Translator
from palate.records import Event, InvalidRecord

DECODER = RecordDecoder(Limits())
CLICKS = Source(
    topic="clicks",
    fields={"user_id": "who.id", "item_id": "cart.0", "type": "name", "filters": ""},
    types={"view": "read", "3": "delete", "*": "ignore"},
)
MAIL = Source(
    topic="mail",
    kind="messages",
    fields={"text": "body", "fields.sender": "who.id", "fields.all": "fields"},
    model="inbox",
)


def translate(source, record):
    return Translator(source).translate(json.dumps(record).encode())


def test_an_event_is_rewritten_with_its_ids_exact():
    record = {"who": {"id": 2**80 + 1}, "cart": [-(2**63) - 1], "name": "view", "filters": "new"}
    event = DECODER.event(translate(CLICKS, record | {"timestamp": "1701011200123"}))
    assert event == Event(str(2**80 + 1), "read", str(-(2**63) - 1), timestamp=1701011200.123)


def test_types_are_renamed_or_ignored_before_anything_else_is_asked_of_them():
    assert DECODER.event(translate(CLICKS, {"who.id": 1, "name": 3})).type == "delete"
    assert translate(CLICKS, {"name": "heartbeat"}) is None


def test_a_shop_event_keeps_its_revenue_its_order_and_its_sandbox():
    source = Source(topic="orders", type="purchase", fields={"value": "sum", "basket_id": "o.id"})
    order = {"user_id": 1, "item_id": 2, "sum": "9.50", "o": {"id": 3}, "sandbox": "true"}
    event = DECODER.event(translate(source, order))
    assert (event.value, event.basket_id, event.sandbox) == (9.5, "3", True)


def test_a_topic_with_no_type_gets_the_one_given():
    source = Source(topic="views", type="read")
    assert DECODER.event(translate(source, {"user_id": 1, "item_id": 2})) == Event("1", "read", "2")


def test_a_missing_value_is_named_by_its_path():
    with pytest.raises(InvalidRecord, match=r"no `user_id` at `who\.id`"):
        translate(CLICKS, {"name": "view", "who": "ann"})


def test_a_message_with_no_id_gets_one_from_its_content():
    first, again, other = (
        DECODER.message(translate(MAIL, {"body": "hi", "who": {"id": who}})) for who in "aab"
    )
    assert (first.text, first.fields, first.model) == ("hi", {"sender": "a"}, "inbox")
    assert first.message_id == again.message_id != other.message_id
    assert DECODER.message(translate(MAIL, {"body": "", "message_id": 0})).message_id == "0"


def test_a_start_is_an_end_of_the_topic_or_a_time():
    assert Source(topic="t", start="latest").start_seconds is None
    assert Source(topic="t", start="2001-09-09T01:46:40Z").start_seconds == 1e9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"topic": "a b"}, "a topic's name"),
        ({"fields": {"user": "a"}}, "events have no field 'user'"),
        ({"fields": {"text": "a"}}, "set `kind`"),
        ({"fields": {"user_id": "a..b"}}, "must look like"),
        ({"kind": "messages", "type": "read"}, "are for events"),
        ({"model": "m"}, "is for messages"),
        ({"types": {"a": ""}}, "cannot be empty"),
        ({"start": "yesterday"}, "earliest, latest or an ISO 8601 time"),
        ({"feilds": {}}, "unknown field"),
    ],
)
def test_a_wrong_source_says_what_is_wrong(settings, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert({"topic": "t"} | settings, Source)


KEYS = st.sampled_from(["who", "id", "cart", "name", "body", "fields", "rating", "message_id"])
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["view", "", "4.5", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)
DEEP = st.integers(1, 3000).map(lambda n: b'{"body":"a","fields":' + b"[" * n + b"]" * n + b"}")
DOCUMENTS = st.dictionaries(KEYS, VALUES).map(lambda each: json.dumps(each).encode())


@given(st.sampled_from([CLICKS, MAIL]), st.none() | st.binary() | DEEP | DOCUMENTS)
def test_any_bytes_give_json_nothing_or_an_invalid_record(source, value):
    try:
        translated = Translator(source).translate(value)
    except InvalidRecord as error:
        assert str(error)
    else:
        assert translated is None or translated.startswith(b"{")
