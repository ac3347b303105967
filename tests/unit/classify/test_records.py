"""The fields that labels and messages gained, beside those that they always had."""

import json

import pytest

from palate.inputs.decoding import Limits, RecordDecoder
from palate.records import InvalidRecord, Label

LABEL = {"message_id": 1, "label": "spam", "text": ""}


def from_topic(record):
    ignored = []
    return RecordDecoder(Limits(), ignored.append).label(json.dumps(record).encode()), ignored


def test_labels_stand_in_for_label():
    label, ignored = from_topic({"message_id": 1, "text": "x", "labels": ["a", 7], "format": "pdf"})
    assert (label, ignored) == (Label("1", text="x", labels=["a", "7"]), ["format"])


@pytest.mark.parametrize(
    "addition",
    [{"format": "pdf"}, {"labels": "a"}, {"labels": [""]}, {"timestamp": "x"}, {"import_id": ""}],
)
def test_an_ill_shaped_addition_is_dropped_on_a_topic_and_refused_elsewhere(addition):
    assert from_topic(LABEL | addition) == (Label("1", "spam", ""), list(addition))
    with pytest.raises(InvalidRecord):
        RecordDecoder(Limits()).label(json.dumps(LABEL | addition).encode())


@pytest.mark.parametrize(
    "record",
    [
        {"message_id": 1, "label": "spam"},
        {"message_id": 1, "text": "x"},
        {"message_id": 1, "text": "x", "labels": "spam"},
        LABEL | {"text": None},
        LABEL | {"label": ""},
        LABEL | {"label": None, "labels": ["spam"]},
        LABEL | {"label": "x" * 257},
    ],
)
def test_a_label_needs_a_text_and_a_name(record):
    with pytest.raises(InvalidRecord):
        from_topic(record)
