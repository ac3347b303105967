"""Re-ranking rules, applied after scoring, whatever the ranker has learned."""

from palate.recommend.rules import boosts, caps, context, dislikes, diversity, exploration, fading

# In the order that they apply. `base.py` says what each kind may do.
SHARED_ORDER_RULES = (caps.drop_over_cap, context.cover_context, diversity.defer_duplicates)
# The blend's rules.
SCORE_RULES = (dislikes.dislike, fading.ignored, boosts.boost)
ORDER_RULES = (*SHARED_ORDER_RULES, exploration.reserve_place)
