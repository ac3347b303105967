import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.inputs.decoding import Limits, RecordDecoder
from palate.inputs.sources import Source, Translator, Withdrawal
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


def test_an_impression_keeps_its_items_and_its_list():
    source = Source(topic="shown", fields={"item_ids": "skus", "list_id": "list.id"})
    event = {"user_id": 1, "type": "impression", "list": {"id": "L1"}}
    shown = DECODER.event(translate(source, event | {"skus": [7, "a"]}))
    assert (shown.item_ids, shown.list_id) == (["7", "a"], "L1")
    assert DECODER.event(translate(source, event | {"type": "view", "skus": []})).item_ids is None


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
        ({"model": "m"}, "is for messages and labels"),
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


PRODUCTS = Source(
    topic="db.products",
    kind="items",
    debezium=True,
    fields={"item_id": "sku", "title": "name", "available": "stock", "attributes.price": "price"},
)
MUG = {"sku": "mug", "name": "Mug", "stock": 3, "price": 9.5}
AS_ITEM = {"item_id": "mug", "title": "Mug", "available": True, "attributes": {"price": 9.5}}


def changes(source, key, value):
    key, value = (
        x if x is None or type(x) is bytes else json.dumps(x).encode() for x in (key, value)
    )
    found = Translator(source).changes(lambda: key, value)
    return [
        (name, json.loads(record) if type(record) is bytes else record) for name, record in found
    ]


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        (None, {"op": "r", "before": None, "after": MUG}, [("mug", AS_ITEM)]),
        (None, {"schema": {}, "payload": {"op": "c", "after": MUG}}, [("mug", AS_ITEM)]),
        (None, {"op": "u", "before": None, "after": MUG}, [("mug", AS_ITEM)]),
        (None, {"op": "u", "before": MUG, "after": MUG}, [("mug", AS_ITEM)]),
        (None, {"op": "u", "before": {"sku": 7}, "after": MUG}, [("7", None), ("mug", AS_ITEM)]),
        (None, {"op": "d", "before": {"sku": "mug", "name": ""}}, [("mug", None)]),
        ({"sku": "mug"}, {"op": "d", "before": None}, [("mug", None)]),
        ({"schema": {}, "payload": {"sku": "mug"}}, None, [("mug", None)]),
        ({"row_number": 1}, None, []),
        (None, MUG | {"__deleted": "true"}, [("mug", None)]),
        (None, MUG | {"__deleted": "false"}, [("mug", AS_ITEM)]),
    ],
)
def test_a_tables_changes_write_and_erase_items(key, value, expected):
    assert changes(PRODUCTS, key, value) == expected


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (MUG, "not a Debezium envelope"),
        ({"op": "c", "after": json.dumps(MUG)}, "not a Debezium envelope"),
        ({"op": "t"}, "truncated"),
        ({"op": "d", "before": {"row_number": 1, "sku": ""}}, "no `item_id` at `sku`"),
        ({"op": "c", "after": {"sku": 1.5}}, "a string or a whole number"),
        ({"op": "u", "after": MUG | {"name": "__debezium_unavailable_value"}}, "REPLICA IDENTITY"),
    ],
)
def test_a_change_that_cannot_be_followed_is_refused(value, reason):
    with pytest.raises(InvalidRecord, match=reason):
        changes(PRODUCTS, {"row_number": 1}, value)


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("stock", 0, {"available": False}),
        ("tags", "mugs", {"tags": ["mugs"]}),
        ("tags", '["a", "b"]', {"tags": ["a", "b"]}),
        ("tags", "", {}),
        *(("expires_at", n, {"expires_at": 1728e6}) for n in (20_000, 1728e6, 1728e9, 1728e12)),
        ("expires_at", 1728 * 10**15, {"expires_at": 1728e6}),
    ],
)
def test_columns_are_read_as_databases_give_them(column, value, expected):
    [(_, item)] = changes(PRODUCTS, None, {"op": "c", "after": {"sku": "mug", column: value}})
    assert (
        msgspec.to_builtins(DECODER.item(json.dumps(item).encode()))
        == {"item_id": "mug"} | expected
    )


def test_a_key_names_an_item_only_for_a_null_or_when_asked():
    plain = Source(topic="t", kind="items")
    assert changes(plain, b"7", None) == changes(plain, {"item_id": 7}, b"null") == [("7", None)]
    with pytest.raises(InvalidRecord, match="no `item_id`"):
        changes(plain, b"kitchen", {"title": "Mug"})
    by_key = Source(topic="t", kind="items", fields={"item_id": ""})
    assert changes(by_key, {"ID": 7}, {"title": "Mug"}) == [("7", {"item_id": 7, "title": "Mug"})]


def test_a_label_is_unlearned_under_the_key_that_it_was_learned_by():
    source = Source(topic="t", kind="labels", debezium=True, model="mail", label="spam")
    for row in ({"text": "Win"}, {"message_id": 7, "text": "Win"}):
        [(key, label)] = changes(source, None, {"op": "c", "after": row})
        assert DECODER.keyed_label(key.encode(), json.dumps(label).encode())[1].label == "spam"
        assert changes(source, None, {"op": "d", "before": row}) == [(key, None)]
    assert key == "mail:7"


def test_a_tables_change_erases_no_label_of_another_model_or_user():
    source, key = Source(topic="t", kind="labels", debezium=True), {"message_id": 7}
    row = key | {"model": "acme", "user_id": 3, "label": "spam", "text": "Win"}
    withdrawal = "acme:7", Withdrawal("3")
    assert changes(source, key, {"op": "d", "before": row}) == [withdrawal]
    assert changes(source, key, None) == []
    with pytest.raises(InvalidRecord, match="REPLICA IDENTITY FULL"):
        changes(source, key, {"op": "d", "before": key})
    for before, erased in ((key, []), (row, []), (row | {"user_id": 4}, [Withdrawal("4")])):
        found = changes(source, key, {"op": "u", "before": before, "after": row})
        assert found == [("acme:7", change) for change in (*erased, row)]


@pytest.mark.parametrize("keyed", [DECODER.keyed_item, DECODER.keyed_label])
def test_a_null_whose_key_could_not_be_written_again_is_refused(keyed):
    with pytest.raises(InvalidRecord, match="the key is 2000000 bytes"):
        keyed(b"k" * 2_000_000, None)


def test_an_updated_row_is_a_new_event_only_if_it_is_a_rating():
    def kept(op, type):
        row = {"user_id": 1, "item_id": 2}
        source = Source(topic="t", debezium=True, type=type)
        return translate(source, {"op": op, "before": row, "after": row}) is not None

    assert [op for op in "crud" if kept(op, "purchase")] == ["c", "r"]
    assert [op for op in "crud" if kept(op, "rate")] == ["c", "r", "u"]
    assert Translator(Source(topic="t", debezium=True)).translate(None) is None


ROWS = st.dictionaries(st.sampled_from(["sku", "stock", "tags", "text", "expires_at"]), VALUES)
ENVELOPES = st.fixed_dictionaries(
    {"op": st.sampled_from("crudt"), "before": ROWS | VALUES, "after": ROWS | VALUES}
).map(lambda each: json.dumps(each).encode())


@given(
    st.sampled_from([PRODUCTS, Source(topic="t", kind="labels", debezium=True)]),
    st.none() | st.binary() | DOCUMENTS,
    st.none() | st.binary() | ENVELOPES,
)
def test_any_key_and_value_give_changes_or_an_invalid_record(source, key, value):
    try:
        found = Translator(source).changes(lambda: key, value)
    except InvalidRecord as error:
        assert str(error)
    else:
        assert all(name.encode() for name, _ in found)
