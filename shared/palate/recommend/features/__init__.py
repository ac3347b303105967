"""What the ranker knows about a candidate. Features are stored by name, so the list may change."""

from palate.recommend.features import embedding, freshness, proximity, text, trend

GROUPS = (text.GROUP, proximity.GROUP, trend.GROUP, freshness.GROUP, embedding.GROUP)

SIGNALS = tuple(dict.fromkeys(f.signal for group in GROUPS for f in group.features if f.signal))
