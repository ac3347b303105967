import numpy as np
import pytest

from palate.recommend.retrieval.sorting import roughly_sorted

WEIGHTS = np.random.default_rng(0).normal(size=500).round(2).astype(np.float32)


def order_of(wanted):
    order = np.empty(500, np.int32)
    return order[: roughly_sorted(np.arange(500, dtype=np.int32), WEIGHTS, wanted, order)]


def test_the_positive_weights_fall_to_within_an_eighth():
    order = order_of(500)
    assert sorted(order) == np.flatnonzero(WEIGHTS > 0).tolist()
    assert (WEIGHTS[order] <= 1.125 * np.minimum.accumulate(WEIGHTS[order])).all()


@pytest.mark.parametrize("wanted", [0, 1, 40, 200])
def test_a_part_is_the_start_of_the_whole(wanted):
    part = order_of(wanted)
    assert wanted <= len(part) < wanted + 25
    assert part.tolist() == order_of(500)[: len(part)].tolist()
