from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest

from palate.moderation.quality import Interval, Outcome, quality
from palate.moderation.strata import SURE, Stratum

DAYS = range(10, 17)
# For each stratum: its tags, the share of them that is spam, and how many get a review.
TRAFFIC = {
    Stratum(("ham",), SURE): (80_000, 0.01, 800),
    Stratum(("spam",), SURE): (12_000, 0.98, 120),
    Stratum(("ham",), 5): (2000, 0.45, 1500),
    Stratum(("spam",), 5): (2000, 0.55, 1500),
    Stratum(("ham",), 8): (3000, 0.15, 30),
    Stratum(("spam",), 8): (1000, 0.85, 10),
}
VOLUMES = {stratum: volume for stratum, (volume, _, _) in TRAFFIC.items()}


def outcomes(stratum, spam, ham, reviewed=True, day=12):
    counts = {"spam": spam, "ham": ham}
    return Counter({Outcome(day, stratum, (name,), reviewed): n for name, n in counts.items() if n})


def of_spam(volumes, found):
    return next(row for row in quality("m", DAYS, volumes, found).labels if row.label == "spam")


def test_a_lopsided_review_gives_unbiased_figures_and_intervals_that_hold_them():
    spam = {stratum: volume * share for stratum, (volume, share, _) in TRAFFIC.items()}
    as_spam = [stratum for stratum in TRAFFIC if stratum.labels == ("spam",)]
    caught = sum(spam[stratum] for stratum in as_spam)
    truths = {
        "precision": caught / sum(VOLUMES[stratum] for stratum in as_spam),
        "recall": caught / sum(spam.values()),
        "sure_precision": 0.98,
    }
    random, rows = np.random.default_rng(0), []
    for _ in range(400):
        found = Counter()
        for stratum, (_, share, reviews) in TRAFFIC.items():
            hits = int(random.binomial(reviews, share))
            found += outcomes(stratum, hits, reviews - hits)
        rows.append(of_spam(VOLUMES, found))
    for measure, truth in truths.items():
        intervals = [getattr(row, measure) for row in rows]
        assert np.mean([i.estimate for i in intervals]) == pytest.approx(truth, abs=0.004)
        assert np.mean([i.low <= truth <= i.high for i in intervals]) >= 0.95
        assert np.mean([i.high - i.low for i in intervals]) < 0.13
    assert (rows[0].tagged, rows[0].sure_share) == (15_000, 0.8)


@pytest.mark.parametrize(("right", "wrong"), [(7, 3), (20, 0), (0, 5), (1, 0), (950, 50)])
def test_with_equal_weights_the_interval_is_clopper_and_pearsons(right, wrong):
    stratum = Stratum(("spam",), 7)
    expected = binomtest(right, right + wrong).proportion_ci()
    found = outcomes(stratum, right, wrong) + outcomes(stratum, right, wrong, reviewed=False)
    row = of_spam({stratum: 12_345}, found)
    for interval in (row.precision, row.volunteered.precision):
        assert (interval.low, interval.high) == pytest.approx(expected, abs=1e-4)


def test_traffic_that_nobody_has_reviewed_gives_no_estimate_and_a_wide_interval():
    row = of_spam(VOLUMES, outcomes(Stratum(("spam",), 5), 550, 450))
    assert (row.precision.estimate, row.recall.estimate) == (None, None)
    assert row.precision.low < 0.08 < 0.93 < row.precision.high
    assert row.sure_precision == Interval(None, 0, 1)


def test_old_and_volunteered_labels_stay_out_of_the_weighted_figures():
    stratum = Stratum(("spam",), SURE)
    found = outcomes(stratum, 9, 1) + outcomes(stratum, 0, 50, day=9)
    found += outcomes(stratum, 1, 3, reviewed=False)
    whole = quality("m", DAYS, {stratum: 100}, found)
    assert (whole.reviewed, whole.volunteered) == (10, 4)
    row = of_spam({stratum: 100}, found)
    assert (row.precision.estimate, row.volunteered.precision.estimate) == (0.9, 0.25)


def test_each_of_a_messages_labels_is_counted_apart():
    both, neither = Stratum(("rude", "spam"), 6), Stratum((), SURE)
    found = {Outcome(12, both, ("spam",), True): 5, Outcome(12, neither, ("rude", "spam"), True): 1}
    rude, spam = quality("m", DAYS, {both: 10, neither: 30}, found).labels
    assert (rude.precision.estimate, rude.recall.estimate) == (0, 0)
    assert (spam.precision.estimate, spam.recall.estimate) == (1, 0.25)
