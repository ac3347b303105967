"""Whatever arrives is a record or a dead letter, never another exception."""

import json

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from palate.inputs.decoding import Limits, RecordDecoder
from palate.recommend.users.betas import Betas
from palate.records import InvalidRecord

DECODER = RecordDecoder(Limits())
VALID = {"user_id": "u", "type": "rate", "rating": 3, "item_id": "k", "message_id": "k"}
VALID |= {"label": "ham", "text": "hello"}
FIELDS = [*VALID, "dwell_seconds", "event_id", "timestamp", "filters", "title", "tags", "links"]
FIELDS += ["available", "published_at", "expires_at", "fields", "model", "exclude_ids"]
FIELDS += ["require_tags", "max_age_seconds"]
AWKWARD = ["", "\ud800", "\0", 10**400, -1e308, "0001-01-01T00:00+23:59", "9999-12-31T23:59-23:59"]

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(AWKWARD),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=4,
)
nearly_valid = st.dictionaries(st.sampled_from(FIELDS), values, max_size=2).map(
    lambda changes: json.dumps(VALID | changes).encode()
)


@st.composite
def spliced(draw):
    value = draw(nearly_valid)
    at = draw(st.integers(0, len(value)))
    return value[:at] + draw(st.binary(max_size=3)) + value[at + draw(st.integers(0, 2)) :]


def weighed_event(_, value):
    event = DECODER.event(value)
    return event, Betas().beta(event)


@pytest.mark.parametrize(
    ("decode", "right_key"),
    [
        (weighed_event, None),
        (lambda _, value: DECODER.message(value), None),
        (DECODER.keyed_item, b"k"),
        (DECODER.keyed_label, b"default:k"),
    ],
    ids=["events", "messages", "items", "labels"],
)
@settings(max_examples=400)
@given(st.none() | st.binary(), st.none() | st.binary() | nearly_valid | spliced())
@example(None, b'{"x":' + b"[" * 100_000)
@example(None, b'{"user_id":' + b"9" * 5000 + b',"type":"refresh"}')
@example(None, b'{"user_id":1,"type":"refresh","filters":{"exclude_ids":[' + b"9" * 4300 + b"]}}")
def test_any_bytes_give_a_record_or_a_reason(decode, right_key, key, value):
    for tried in (right_key, key):
        try:
            decoded = decode(tried, value)
        except InvalidRecord as refusal:
            assert str(refusal)
        else:
            # What is accepted goes on to the log, to Redis or into a tag.
            assert msgspec.msgpack.encode(decoded)
