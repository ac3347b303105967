"""The ranking that learns its own mix of content, novelty, proximity and trend."""
