import numpy as np
import pytest

from benchmarks import experiments
from palate.reports.experiments import judge
from palate.reports.totals import ArmTotals

HALVES = {"a": 0.5, "b": 0.5}


def arm(users, clickers, each=1):
    return ArmTotals(users, [clickers * each] * 3, [clickers * each**2] * 3)


@pytest.mark.slow
def test_identical_variants_seldom_name_a_winner_however_often_one_looks():
    rates = experiments.rates(lift=0)
    assert rates.named_a_winner <= 0.05
    assert rates.mismatched <= 0.01


@pytest.mark.slow
def test_a_lift_of_a_tenth_is_found_and_lies_in_the_interval():
    rates = experiments.rates(lift=0.1)
    assert rates.named_a_winner >= 0.95
    assert rates.covered >= 0.95


def test_a_large_sample_gives_the_textbook_interval_with_a_wider_margin():
    lift = (
        judge(HALVES, {"a": arm(10**6, 100_000), "b": arm(10**6, 110_000)}, "clicks")
        .variants[1]
        .lift
    )
    error = 1.1 * np.sqrt(0.9 / 100_000 + 0.89 / 110_000)
    assert lift.estimate == 0.1
    assert (lift.high - lift.low) / 2 / error == pytest.approx(3.9, abs=0.1)


@pytest.mark.parametrize(
    ("a", "b", "winner", "summary"),
    [
        (arm(0, 0), arm(0, 0), None, "No winner yet: each variant needs at least 100 users."),
        (arm(99, 0), arm(99, 99), None, "No winner yet: each variant needs at least 100 users."),
        (arm(500, 0), arm(500, 0), None, "No winner yet: b cannot be compared with a until"),
        (arm(500, 0), arm(500, 99), "b", "b wins: it has clicks, and a has none."),
        (arm(500, 100), arm(500, 90), None, "No winner yet: b has 10.0% fewer clicks for each"),
        (arm(5000, 1500), arm(5000, 1000), "a", "a wins: it has 50.0% more clicks for each user"),
        (arm(500, 50), arm(500, 1, each=10**6), None, "No winner yet: b has"),  # one busy user
        (arm(500, 50), arm(500, 5, each=-1), None, "No winner yet: b cannot be compared"),
        (arm(5000, 100), arm(4000, 2000), None, "The users are not split as the shares say"),
    ],
)
def test_the_sentence(a, b, winner, summary):
    verdict = judge(HALVES, {"a": a, "b": b}, "clicks")
    assert verdict.winner == winner
    assert verdict.summary.startswith(summary)
    assert verdict.split_mismatch == summary.startswith("The users")


def test_a_winner_among_three_beats_both_others():
    thirds = dict.fromkeys("abc", 1 / 3)
    close = {"a": arm(9000, 1000), "b": arm(9000, 2000), "c": arm(9000, 2010)}
    verdict = judge(thirds, close, "clicks")
    assert verdict.winner is None
    assert verdict.summary.startswith("No winner yet: c has 0.5% more clicks for each user than b")
    assert judge(thirds, close | {"c": arm(9000, 3000)}, "clicks").winner == "c"
