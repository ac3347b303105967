"""How often an experiment that is looked at every day is right, over many simulated ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.tables import print_head, print_row
from palate.reports.experiments import Metric, Verdict, judge
from palate.reports.totals import ArmTotals

EXPERIMENTS, DAYS, USERS, VISITS = 400, 30, 30_000, 150_000
CLICK_CHANCE, PURCHASE_CHANCE = 0.3, 0.05


class Rates(NamedTuple):
    """Shares of the experiments."""

    named_a_winner: float  # on any day
    covered: float  # the true lift lay inside the interval on every day
    mismatched: float  # the split was flagged on any day


def daily_verdicts(seed: int, lift: float, share: float, metric: Metric) -> Iterator[Verdict]:
    """Users come back, and differ widely in how often, and in how readily they click."""
    draw = np.random.default_rng(seed)
    in_b = draw.random(USERS) < share
    chances = CLICK_CHANCE * draw.uniform(0.2, 1.8, USERS) * np.where(in_b, 1 + lift, 1)
    earned, seen = np.zeros(USERS), np.zeros(USERS, bool)
    groups = {"a": np.flatnonzero(~in_b), "b": np.flatnonzero(in_b)}
    for _ in range(DAYS):
        users = (USERS * draw.random(VISITS // DAYS) ** 1.4).astype(int)
        seen[users] = True
        users = users[draw.random(len(users)) < chances[users]]
        if metric != "clicks":
            users = users[draw.random(len(users)) < PURCHASE_CHANCE]
        np.add.at(earned, users, draw.lognormal(3, 1, len(users)) if metric == "revenue" else 1.0)
        totals = {}
        for name, group in groups.items():
            own = earned[group]
            sums, squares = [float(own.sum())] * 3, [float(own @ own)] * 3
            totals[name] = ArmTotals(int(np.count_nonzero(seen[group])), sums, squares)
        yield judge({"a": 1 - share, "b": share}, totals, metric)


def rates(lift: float, share: float = 0.5, metric: Metric = "clicks") -> Rates:
    found = []
    for seed in range(EXPERIMENTS):
        verdicts = list(daily_verdicts(seed, lift, share, metric))
        lifts = [shown for verdict in verdicts if (shown := verdict.variants[1].lift)]
        found.append(
            (
                any(v.winner == "b" if lift else v.winner for v in verdicts),
                all(s.low <= lift and (s.high is None or lift <= s.high) for s in lifts),
                any(verdict.split_mismatch for verdict in verdicts),
            )
        )
    return Rates(*np.mean(found, axis=0).tolist())


def main() -> None:
    print_head(
        f"{EXPERIMENTS} experiments a row, each looked at daily for {DAYS} days",
        *("Metric", "Split", "True lift", "Ever names a winner"),
        *("Always holds the true lift", "Ever flags the split"),
    )
    cases: list[tuple[Metric, float, float]] = [
        ("clicks", 0.5, 0.0),
        ("clicks", 0.05, 0.0),
        ("purchases", 0.05, 0.0),
        ("revenue", 0.5, 0.0),
        ("revenue", 0.05, 0.0),
        ("clicks", 0.5, 0.1),
    ]
    for metric, share, lift in cases:
        shares = [f"{rate:.1%}" for rate in rates(lift, share, metric)]
        print_row(metric, f"{1 - share:.0%} and {share:.0%}", f"{lift:.0%}", *shares)


if __name__ == "__main__":
    main()
