"""Every feature, by name, against a plain calculation."""

import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from palate.recommend.features import GROUPS
from palate.records import Event, Item
from tests.unit.blend.world import NOW, Site, reads, text_on

DAY = 86_400
# Ann's items, latest first. The second is a middling rating, and she has also deleted one.
RECENT, LIKED, DELETED = ["1-2", "2-0", "1-0"], np.array([1, 0, 1]), "1-1"
SHORT, LONG = 0.75 ** np.arange(3), 0.95 ** np.arange(3)


def log_scale(values):
    """log2(1 + value) / 2 at the powers of two, and a straight line between them."""
    return np.interp(1 + np.asarray(values), 2.0 ** np.arange(40), np.arange(40) / 2)


def make_items():
    rng, links = random.Random(0), {"1-2": ["5-5"], "5-5": ["6-6"], "2-0": ["7-7"]}
    return [
        Item(
            f"{topic}-{number}",
            title=f"the topic{topic}word{number % 5} saga",
            text=text_on(topic, rng),
            links=links.get(f"{topic}-{number}"),
            published_at=NOW - number * DAY if number % 2 else None,
        )
        for number in range(30)
        for topic in range(10)
    ]


ITEMS = make_items()
ROWS = {item.item_id: row for row, item in enumerate(ITEMS)}


class Counts:
    """The statistics, for a log in which no user is heavy and no streak is long."""

    def __init__(self, sessions):
        self.clock, self.liked_at, self.first_seen = 0, defaultdict(list), {}
        self.after, self.degree, self.neutral = Counter(), Counter(), Counter()
        for session in sessions:
            for position, (item, liked) in enumerate(session):
                if not liked:
                    self.neutral[item] += 1
                else:
                    self.clock += 1
                    self.liked_at[item].append(self.clock)
                    self.first_seen.setdefault(item, self.clock)
                for distance, (earlier, _) in enumerate(reversed(session[:position]), 1):
                    self.first_seen.setdefault(earlier, self.clock)
                    self.after[earlier, item] += round(32 / distance)
                    self.degree.update(dict.fromkeys((earlier, item), round(32 / distance)))

    def audience(self, item):
        return len(self.liked_at[item]) + self.neutral[item]

    def audience_age_idle(self, item):
        first = self.first_seen.get(item, self.clock)
        last = max(self.liked_at[item], default=first)
        return log_scale([self.audience(item), self.clock - first, self.clock - last])


@pytest.fixture(scope="module")
def case():
    events = reads("topic", users=90, each=5)
    site = Site(ITEMS)
    site.blend._statistics._norms["log_history"] = -99  # so that every id is trusted in full
    site.play(events)
    site.do("ann", "read", "1-0").do("ann", "rate", "2-0", rating=3).do("ann", "delete", DELETED)
    site.do("ann", "read", "1-2")
    sessions = [[(e.item_id, True) for e in events[at : at + 5]] for at in range(0, 450, 5)]
    counts = Counts([*sessions, list(zip(RECENT, LIKED, strict=True))[::-1]])
    counts.site = site
    return (*site.features("ann"), counts)


def text(ids, counts):
    texts = [f"{item.title} {item.text}" for item in ITEMS]
    vectorizer = TfidfVectorizer(stop_words=["the"])
    vectors = vectorizer.fit_transform(texts).toarray()
    own, recent = vectors[[ROWS[i] for i in ids]], vectors[[ROWS[i] for i in RECENT]]
    words = CountVectorizer(stop_words=["the"]).fit_transform(texts).toarray()
    idf = words[[ROWS[i] for i in ids]] * vectorizer.idf_

    def cosine(weights):
        return log_scale(20 * own @ (weights @ recent) / np.linalg.norm(weights @ recent))

    profile = 0.8 ** np.array([0, 2, 3])
    by_profile, plain = cosine(profile), own @ (profile @ recent) / np.linalg.norm(profile @ recent)
    return {
        "cosine": by_profile,
        "cosine_last": cosine(np.array([1, 0, 0])),
        "cosine_long": cosine(LONG * (1 + LIKED)),
        **titles(ids),
        "obscure_match": (1 - counts.clock / 10_000)
        * obscurity(ids, counts)
        * np.minimum(1, 1.5 * by_profile),
        "close_match": counts.clock / 1_000 / 27 * np.interp(plain, [0.35, 0.5], [0, 2]),
        "novelty": idf @ ~recent.any(axis=0) / idf.sum(axis=1),
        "dislike_cosine": own @ vectors[ROWS[DELETED]],
    }


def titles(ids):
    vectors = (
        TfidfVectorizer(stop_words=["the"]).fit_transform(item.title for item in ITEMS).toarray()
    )
    cosines = vectors[[ROWS[i] for i in ids]] @ vectors[[ROWS[i] for i in RECENT]].T
    return {
        "title": log_scale(8 * cosines @ np.sqrt(SHORT * LONG)),
        "title_last": log_scale(10 * cosines[:, 0]),
    }


def distant(ids, counts):
    def cosines(item):
        weights = np.array([counts.after[item, i] + counts.after[i, item] for i in ROWS])
        return weights / np.sqrt(
            [(counts.degree[item] + 32) * (counts.degree[i] + 32) for i in ROWS]
        )

    anchors = counts.site.query("ann").distant_anchors.items[0, :8]
    nearest = [
        ITEMS[row].item_id for row in counts.site.query("ann").statistics.rows[anchors["slot"]]
    ]
    first_hop = (SHORT + 0.3 * LONG) @ [cosines(item) for item in RECENT]
    chosen = first_hop[[ROWS[i] for i in nearest]]
    assert chosen.min() > 0.8 * np.sort(first_hop)[-8]
    assert anchors["weight"] == pytest.approx(chosen / chosen.sum(), rel=0.2)
    second_hop = anchors["weight"] @ [cosines(item) for item in nearest]
    return {"second_hop": log_scale(150 * second_hop[[ROWS[i] for i in ids]]), "near_older": None}


def factors(ids, counts):
    statistics = counts.site.query("ann").statistics
    own, recent = (
        statistics.factors[statistics.slots[[ROWS[i] for i in some]]] for some in (ids, RECENT)
    )
    return {
        name: 2 * own @ (weights @ recent) / np.linalg.norm(weights @ recent)
        for name, weights in {"factors_recent": SHORT, "factors_lasting": LIKED}.items()
    }


def proximity(ids, counts):
    roots = {i: np.sqrt(counts.degree[i] + 32) for i in [*ids, *RECENT]}
    after = np.array([[30 * counts.after[r, i] / roots[r] / roots[i] for r in RECENT] for i in ids])
    before = np.array(
        [[30 * counts.after[i, r] / roots[r] / roots[i] for r in RECENT] for i in ids]
    )
    linked = np.array([15 * {"5-5": 1, "7-7": 0.75, "6-6": 0.4}.get(i, 0) for i in ids])
    return {
        "near": log_scale((after + before) @ SHORT + linked),
        "linked": log_scale(linked),
        "after_recent": log_scale(after @ SHORT),
        "before_recent": log_scale(before @ SHORT),
        "near_long": log_scale((after + before) @ (LONG * (1 + LIKED) / 2)),
        "neighbours": log_scale((after + before > 0) @ LONG**2),
        "near_last": log_scale((after + before)[:, 0]),
    }


def trend(ids, counts):
    audience, age, idle = np.array([counts.audience_age_idle(i) for i in ids]).T
    recent = np.array([counts.audience_age_idle(i) for i in RECENT])
    mean, last = SHORT @ recent / SHORT.sum(), recent[0]
    logs = {
        half_life: np.log2(
            [
                1e-99 + sum(0.5 ** ((counts.clock - at) / half_life) for at in counts.liked_at[i])
                for i in ids
            ]
        )
        for half_life in (4, 24, 150, 1_000, 8_000, 64_000)
    }
    features = {
        "trending": np.mean([log.clip(0) for log in logs.values()], axis=0) / 2,
        "has_trend": 1,
        "audience": 0.7 * audience,
        "age": age / 2 - 2,
        "idle": idle / 2 - 2,
        "audience_gap": 1.4 * abs(audience - mean[0]),
        "audience_gap_last": 1.4 * abs(audience - last[0]),
        "age_gap": 0.7 * abs(age - mean[1]),
        "age_gap_last": 0.7 * abs(age - last[1]),
        "repeat_rate": log_scale([7.5 / (len(counts.liked_at[i]) + 3) for i in ids]),
        "first_liked_hours": 2,
        "first_liked_days": 2,
        **{f"likes_{half_life}": (log + 4).clip(0) / 4 for half_life, log in logs.items()},
    }
    confirmed = np.array([len(counts.liked_at[i]) > 1 for i in ids])
    return user(ids, counts) | {name: values * confirmed for name, values in features.items()}


BONUS_SHARE = 0.375  # for four met items


def obscurity(ids, counts):
    return np.interp([counts.audience(i) for i in ids], [2, 4], [1, 0])


def freshness(ids, counts):
    days = np.array([(NOW - (ITEMS[ROWS[i]].published_at or -np.inf)) / DAY for i in ids])
    bonus = obscurity(ids, counts) * (
        BONUS_SHARE * (counts.clock / 10_000) ** 2 + 0.35 / (1 + days)
    )
    return {
        "obscure": bonus + [0.001 * (i not in counts.first_seen) for i in ids],
        "fresh": 1 / (1 + days),
        "young": 1 / (1 + days / 60),
    }


def user(ids, counts):
    recent = np.array([counts.audience_age_idle(i) for i in RECENT])
    audience, age, idle = SHORT @ recent / SHORT.sum()
    features = {
        "bias": 1,
        "history": 0.7 * log_scale(4) - 2,
        "liked_share": SHORT @ LIKED / SHORT.sum(),
        "recent_audience": 0.7 * audience - 1,
        "recent_age": age / 2 - 2,
        "recent_idle": idle / 2 - 2,
        "last_audience": 0.7 * recent[0, 0] - 1,
        "last_idle": recent[0, 2] / 2 - 1.5,
    }
    return {name: np.full(len(ids), value) for name, value in features.items()}


@pytest.mark.parametrize("plain", [text, proximity, distant, factors, trend, freshness])
def test_a_group_matches_its_plain_calculation(case, plain):
    ids, features, counts = case
    expected = plain(ids, counts)
    (group,) = [g for g in GROUPS if g.compute.__module__.endswith(f".{plain.__name__}")]
    assert list(expected) == [feature.name for feature in group.features]
    for name, values in expected.items():
        if values is None:  # it is for other histories
            assert not features[name].any(), name
        else:
            assert np.any(values), f"the case does not exercise {name}"
            assert features[name] == pytest.approx(values, abs=1e-4), name


def test_a_met_item_and_a_visit_are_described_by_the_profile():
    log = [("view", "1-1", 9), ("view", "2-2", 9), ("purchase", "1-1", 2), ("view", "3-3", 2)]
    site = Site().play(Event("ann", kind, i, timestamp=NOW - days * DAY) for kind, i, days in log)
    site.blend._statistics._norms["delay"] = 0
    ids, features = site.features("ann", repeats="allow")
    two_days = log_scale(96) / 4
    expected = {
        "met": 1,
        "met_visits": 0.5,
        "met_likes": 0.5,
        "met_strength": 2,
        "met_last": 0,
        "met_second_last": 1,
        "met_this_visit": 0,
        "met_items_ago": 0.25,
        "met_visits_ago": 0.5,
        "met_time_ago": two_days,
        "met_item_repeats": log_scale(15 * 1.5 / 4),
        "met_demand": log_scale(2) / 1.5,
        "met_slow_demand": log_scale(2) / 2,
        "met_user_repeats": 0.4,
        "met_user_visits": 0.5,
        "returning": 1,
        "away": two_days,
        "visit_size": 0,
        "last_strength": 0,
    }
    found = {name: features[name][ids.index("1-1")] for name in expected}
    assert found == pytest.approx(expected, abs=1e-3)
    assert features["met"].sum() == 3
    _, during = site.features("ann", now=NOW - 2 * DAY + 1_700)
    assert (during["away"][0], during["visit_size"][0]) == (0, log_scale(2) / 2)


def test_each_source_brings_its_best_items(case):
    ids, _, counts = case
    vectors = TfidfVectorizer().fit_transform(item.text for item in ITEMS).toarray()
    similar = [ITEMS[row].item_id for row in np.argsort(-vectors @ vectors[ROWS["1-2"]])[:5]]
    neighbours = [later for earlier, later in counts.after if earlier == "1-2"]
    most_liked = max(counts.liked_at, key=lambda item: len(counts.liked_at[item]))
    assert {*similar, *neighbours, most_liked, "6-6"} - {*RECENT, DELETED} <= set(ids)
