"""What the ranker knows about a candidate. Features are stored by name, so the list may change."""

from palate.recommend.features import (
    distant,
    embedding,
    factors,
    freshness,
    proximity,
    repeats,
    text,
    trend,
    visit,
)

GROUPS = (
    text.GROUP,
    proximity.GROUP,
    distant.GROUP,
    factors.GROUP,
    trend.GROUP,
    freshness.GROUP,
    repeats.GROUP,
    visit.GROUP,
    embedding.GROUP,
)

SIGNALS = tuple(dict.fromkeys(f.signal for group in GROUPS for f in group.features if f.signal))
