"""Stored formats. The golden files were written by the first release, from `world.py`'s data."""

import gzip
import json
import struct
from pathlib import Path

import numpy as np
import pytest

from palate.recommend.statistics.graph import EDGE
from palate.recommend.statistics.items import ITEM
from palate.recommend.storage import formats
from tests.unit.blend.world import Site, reads

GOLDEN = Path(__file__).parents[2] / "golden" / "blend"
SNAPSHOT_1 = gzip.decompress((GOLDEN / "snapshot-1.bin.gz").read_bytes())
BATCH_1 = (GOLDEN / "lesson-1.bin").read_bytes()
EXPECTED = json.loads((GOLDEN / "expected-1.json").read_text())


@pytest.fixture(scope="module")
def author():
    """It has seen the events that the golden snapshot was made from."""
    return Site().play(reads("path", users=40))


def test_a_snapshot_of_format_1_opens_whole(author):
    site = Site()
    site.blend.restore(SNAPSHOT_1)
    site.profiles = author.profiles
    assert site.blend.likes_learned == EXPECTED["likes"]
    assert site.blend.items_learned == EXPECTED["items"]
    statistics = [formats.decode_snapshot(s.blend.snapshot())[0] for s in (site, author)]
    items = [np.frombuffer(part.items, ITEM) for part in statistics]
    assert (items[0]["key"] == items[1]["key"]).all()
    assert items[0]["likes"].sum() == EXPECTED["likes"]
    assert np.array_equal(*(np.frombuffer(part.edges, EDGE)["slot"] for part in statistics))
    for signal in ("content", "novelty", "proximity", "trend"):  # that of freshness is fixed
        assert site.blend.weights()[signal] == pytest.approx(EXPECTED["weights"][signal], abs=0.1)
    kept = [len({*site.ids(user)} & {*listed}) for user, listed in EXPECTED["lists"].items()]
    assert sum(kept) >= 0.85 * 10 * len(kept)


def test_a_training_batch_of_format_1_is_learned():
    blend = Site().blend
    blend.restore(SNAPSHOT_1)
    before = blend.weights()
    blend.learn([BATCH_1])
    assert blend.likes_learned == EXPECTED["likes"] + 8
    for signal in ("content", "proximity", "trend"):
        released_step = EXPECTED["weights_after_lesson"][signal] - EXPECTED["weights"][signal]
        assert 0.2 < (blend.weights()[signal] - before[signal]) / released_step < 2
    restored = Site().blend
    restored.restore(blend.snapshot())
    assert restored.snapshot() == blend.snapshot()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: data[:8] + struct.pack("<Q", 9) + data[16:], "format 9 .* upgrade"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "damaged"),
        (lambda data: b"", "not a snapshot"),
    ],
)
def test_a_bad_snapshot_is_refused_and_changes_nothing(author, spoil, reason):
    blend = Site().blend
    for snapshot in (SNAPSHOT_1, author.blend.snapshot()):
        with pytest.raises(ValueError, match=reason):
            blend.restore(spoil(snapshot))
    assert blend.snapshot() == Site().blend.snapshot()


def with_nan(data):
    nan = struct.pack("<e", float("nan"))
    if data == BATCH_1:
        return data[:-2] + nan
    values = bytes(formats.decode_batch(data).examples.features)
    return data.replace(values, values[:-2] + nan)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: struct.pack("<I", 9) + data[4:], "format 9 .* upgrade"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:3], "damaged"),
        (with_nan, "not finite"),
    ],
)
def test_a_bad_training_batch_is_refused_with_those_beside_it(author, spoil, reason):
    blend = Site().blend
    for batch in (BATCH_1, max(author.batches, key=len)):
        with pytest.raises(ValueError, match=reason):
            blend.learn([batch, spoil(batch)])
    assert blend.snapshot() == Site().blend.snapshot()


@pytest.mark.parametrize("part", formats.VERSIONS)
def test_a_newer_version_of_any_part_is_named(author, part, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(formats.VERSIONS, part, 7)
        snapshot = author.blend.snapshot()
    with pytest.raises(ValueError, match=f"its part `{part}` has version 7 .* upgrade"):
        Site().blend.restore(snapshot)
