"""A patch changes what it gives, and nothing else."""

import json

import pytest

from palate.inputs.decoding import Limits
from palate.inputs.patching import ItemPatch, decode_patch, patched
from palate.records import InvalidRecord, Item


def after(item, patch, **limits):
    record = json.dumps({"item_id": "a"} | item).encode()
    changed = json.loads(
        patched(record, decode_patch(json.dumps(patch).encode()), Limits(**limits))
    )
    assert changed.pop("item_id") == "a"
    return changed


def test_every_field_of_an_item_can_be_patched():
    assert ItemPatch.__struct_fields__ == Item.__struct_fields__


@pytest.mark.parametrize(
    ("item", "patch", "expected"),
    [
        ({"title": "T", "own": None}, {"text": "X"}, {"title": "T", "own": None, "text": "X"}),
        ({"available": False, "tags": ["x"]}, {"available": None, "tags": []}, {"tags": []}),
        ({"attributes": {"p": 1}}, {"attributes": {}}, {"attributes": {"p": 1}}),
        ({"attributes": {"p": 1}}, {"attributes": None}, {}),
        ({"attributes": "ill-shaped"}, {"attributes": {"p": 0}}, {"attributes": {"p": 0}}),
        ({"group_id": [1]}, {"item_id": "a", "title": ""}, {"group_id": [1], "title": ""}),
    ],
)
def test_fields_and_attributes(item, patch, expected):
    assert after(item, patch) == expected


def test_the_whole_item_must_stay_within_the_limits():
    with pytest.raises(InvalidRecord, match="max_record_bytes"):
        after({"text": "x" * 60}, {"title": "y" * 60}, max_record_bytes=100)
