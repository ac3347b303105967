"""Re-ranking rules, applied after scoring, whatever the ranker has learned."""

from palate.recommend.rules import dislikes, diversity, exploration

# The blend's rules, in the order that they apply. `base.py` says what each kind may do.
SCORE_RULES = (dislikes.dislike,)
ORDER_RULES = (diversity.defer_duplicates, exploration.reserve_last_place)
