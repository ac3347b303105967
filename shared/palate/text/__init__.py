"""Normalising and tokenising text, for both the recommender and the tagger."""
