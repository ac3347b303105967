import pytest

from palate.inputs.decoding import Limits, RecordDecoder
from palate.records import InvalidRecord, Item

DECODER = RecordDecoder(Limits(max_record_bytes=100, max_id_bytes=20))
GOOD = [b'{"item_id":7}', b'{"item_id":"a","text":"","title":"longer than any id may be"}']


@pytest.mark.parametrize("values", [[], GOOD[:1], GOOD])
def test_a_batch_gives_what_each_value_gives_alone(values):
    assert DECODER.batch(Item, values) == [DECODER.item(value) for value in values]


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (b'{"item_id":""}', "bad_field"),
        (b'{"item_id":[]}', "bad_field"),
        (b'{"item_id":1,"links":["%s"]}' % (b"x" * 21), "too_large"),
        (b'{"item_id":1,"text":"%s"}' % (b"x" * 100), "too_large"),
        (b'{"item_id":1,"x":"\xff"}', "not_json"),
        (b'{"item_id":', "not_json"),
    ],
)
def test_an_invalid_value_is_refused_in_its_place(value, kind):
    first, refusal = DECODER.batch(Item, [GOOD[0], value])
    assert (first, type(refusal), refusal.kind) == (Item("7"), InvalidRecord, kind)
