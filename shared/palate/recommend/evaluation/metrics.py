"""How well lists predicted their targets."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy.sparse import csr_array

from palate.kernels.arrays import Floats
from palate.recommend.evaluation.targets import Target

RESAMPLES = 200
Z_95 = 1.96
# With fewer users than this, resampling them says too little, so targets are resampled instead.
MIN_USERS = 10

Lists = list[list[str]]  # of item ids


class Estimate(Struct, frozen=True):
    """A figure and its 95% confidence interval."""

    value: float
    low: float
    high: float


class Quality(Struct, frozen=True):
    hit_rate: Estimate
    ndcg: Estimate
    cold_ndcg: Estimate | None  # None if no target is cold
    coverage: Estimate  # the share of the catalog that is in some list


def gains(targets: Sequence[Target], lists: Sequence[Sequence[str]], k: int = 10) -> Floats:
    """Each list's NDCG: the sum of 1 / log2(1 + place) over its hits, as a share of the best sum.

    >>> gains([Target(0, "ann", ("c",), False)] * 3, [["c"], ["a", "b", "c"], ["a"]]).tolist()
    [1.0, 0.5, 0.0]
    """
    discounts = 1 / np.log2(2 + np.arange(k))
    return np.array(
        [
            sum(discounts[at] for at, item_id in enumerate(listed) if item_id in target.item_ids)
            / discounts[: len(target.item_ids)].sum()
            for target, listed in zip(targets, lists, strict=True)
        ]
    )


def measure(
    targets: Sequence[Target], lists: Sequence[Sequence[str]], catalog_size: int, k: int = 10
) -> Quality:
    """The quality of these lists of at most `k` item ids, one for each target."""
    ndcg, draws = gains(targets, lists, k), resamples(targets)
    cold = np.array([target.cold for target in targets])
    return Quality(
        hit_rate=mean(np.sign(ndcg), draws),
        ndcg=mean(ndcg, draws),
        cold_ndcg=mean(ndcg[cold], draws[:, cold]) if cold.any() else None,
        coverage=_coverage(lists, draws, catalog_size),
    )


def resamples(targets: Sequence[Target]) -> Floats:
    """How often each target is in each bootstrap sample. A user's targets are drawn together."""
    names, users = np.unique([target.user_id for target in targets], return_inverse=True)
    if len(names) < MIN_USERS:
        users = np.arange(len(targets))
    count = users.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return draws[:, users].astype(float)


def mean(values: Floats, draws: Floats, lowest: float = 0.0) -> Estimate:
    draws = draws[draws.any(axis=1)]
    return _estimate(values.mean(), draws @ values / draws.sum(axis=1), lowest)


def _coverage(lists: Sequence[Sequence[str]], draws: Floats, catalog_size: int) -> Estimate:
    names, items = np.unique([item for listed in lists for item in listed], return_inverse=True)
    starts = np.cumsum([0, *map(len, lists)])
    listing = csr_array((np.ones(len(items)), items, starts), shape=(len(lists), len(names)))
    covered = np.array([np.count_nonzero(draw @ listing) for draw in draws])
    return _estimate(len(names) / catalog_size, covered / catalog_size, 0.0)


def _estimate(value: float, resampled: Floats, lowest: float) -> Estimate:
    margin = Z_95 * resampled.std()
    figures = value, max(lowest, value - margin), min(1.0, value + margin)
    return Estimate(*(round(float(figure), 6) for figure in figures))
