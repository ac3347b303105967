"""Whether a variant does better than another, by intervals that stay valid however often one looks.

The unit is the user: a variant's result is the mean of what each of its users has earned. The
margin is that of an asymptotic confidence sequence (Waudby-Smith and others, "Time-uniform central
limit theory and asymptotic confidence sequences"), and Fieller's method turns it into a ratio.
"""

import math
from collections.abc import Mapping
from operator import add
from typing import Annotated, Literal, NamedTuple, get_args

from msgspec import Meta, Struct

from palate.reports.totals import ArmTotals

ERROR_RATE = 0.05  # the chance that an experiment ever shows a difference that is not there
SPLIT_ERROR_RATE = 0.001
MIN_USERS = 100  # in each variant. With fewer, a mean is too far from normal
PRIOR_USERS = 200  # the margin is tightest at about eight times this many users

Metric = Literal["clicks", "purchases", "revenue"]  # in the order of `Earned`


class Lift(Struct):
    """Against the control: 0.1 is a tenth more for each user."""

    estimate: Annotated[float | None, Meta(description="Null while the control has nothing")]
    low: float
    high: Annotated[float | None, Meta(description="Null while there is no upper bound")]


class VariantResult(Struct):
    variant: str
    share: float
    users: int
    mean: Annotated[float, Meta(description="The metric for each user")]
    lift: Annotated[Lift | None, Meta(description="Null for the control, and with too few users")]


class Verdict(Struct):
    metric: Metric
    control: str
    winner: str | None
    split_mismatch: Annotated[bool, Meta(description="The users are not split as the shares say")]
    summary: str
    variants: list[VariantResult]


class Sample(NamedTuple):
    users: int
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / max(1, self.users)

    @property
    def variance(self) -> float:
        return max(0.0, self.squares - self.total * self.mean) / max(1, self.users - 1)


def judge(shares: Mapping[str, float], totals: Mapping[str, ArmTotals], metric: Metric) -> Verdict:
    """The first variant is the control. A winner is better than each of the others."""
    at = get_args(Metric).index(metric)
    samples = {name: Sample(t.users, t.sums[at], t.squares[at]) for name, t in totals.items()}
    control, *others = shares
    error_rate = ERROR_RATE / math.comb(len(shares), 2)
    lifts = {
        name: {b: lift_of(samples[name], samples[b], error_rate) for b in shares if b != name}
        for name in shares
    }
    mismatch = is_split_mismatched(shares, {name: samples[name].users for name in shares})
    winners = (n for n in shares if all(lift and lift.low > 0 for lift in lifts[n].values()))
    results = [
        VariantResult(n, share, samples[n].users, round(samples[n].mean, 6), lifts[n].get(control))
        for n, share in shares.items()
    ]
    winner = None if mismatch else next(winners, None)
    leader = winner or max(others, key=lambda name: samples[name].mean)
    runner_up = max(lifts[leader], key=lambda name: samples[name].mean)

    if mismatch:
        summary = (
            "The users are not split as the shares say, so no result can be trusted: "
            "check that every variant's impressions are sent."
        )
    elif min(result.users for result in results) < MIN_USERS:
        summary = f"No winner yet: each variant needs at least {MIN_USERS} users."
    else:
        comparison = _comparison(lifts[leader][runner_up], metric, runner_up)
        opening = f"{leader} wins: it" if winner else f"No winner yet: {leader}"
        summary = f"{opening} {comparison}."
    return Verdict(metric, control, winner, mismatch, summary, results)


def lift_of(variant: Sample, control: Sample, error_rate: float) -> Lift | None:
    """The lifts `r - 1` for which `variant - r * control` is within the margin of 0."""
    a, b = control.mean, variant.mean
    if min(variant.users, control.users) < MIN_USERS or min(a, b) < 0 or not a + b:
        return None
    both = Sample(*map(add, variant, control))
    z_squared = _margin_squared(both.users, error_rate)
    # A small variant may not have met its rare big spender yet, so its own variance can mislead.
    excess_a, excess_b = (
        s.mean**2 - z_squared * max(s.variance, both.variance) / s.users for s in (control, variant)
    )
    root = a * b + math.sqrt(max(0.0, (a * b) ** 2 - excess_a * excess_b))
    return Lift(
        estimate=round(b / a - 1, 6) if a else None,
        low=round(excess_b / root - 1, 6) if excess_b > 0 and root else -1.0,
        high=round(root / excess_a - 1, 6) if excess_a > 0 else None,
    )


def is_split_mismatched(shares: Mapping[str, float], users: Mapping[str, int]) -> bool:
    total = sum(users.values())
    if total < MIN_USERS:
        return False
    z_squared = _margin_squared(total, SPLIT_ERROR_RATE / len(shares))
    return any(
        (users[name] - total * share) ** 2 > z_squared * max(1, total * share * (1 - share))
        for name, share in shares.items()
    )


def _margin_squared(users: int, error_rate: float) -> float:
    """In standard errors. A single look at 5% would take 1.96, and this takes 3.0 or more."""
    growth = users / PRIOR_USERS
    return (1 + 1 / growth) * math.log((1 + growth) / error_rate**2)


def _comparison(lift: Lift | None, metric: Metric, runner_up: str) -> str:
    if lift is None:
        return f"cannot be compared with {runner_up} until both have {metric}"
    if lift.estimate is None:
        return f"has {metric}, and {runner_up} has none"
    less = "less" if metric == "revenue" else "fewer"
    change = f"{abs(lift.estimate):.1%} {'more' if lift.estimate >= 0 else less}"
    bounds = f"at least {lift.low:+.1%}"
    if lift.high is not None:
        bounds = f"between {lift.low:+.1%} and {lift.high:+.1%}"
    return f"has {change} {metric} for each user than {runner_up} (the true difference is {bounds})"
