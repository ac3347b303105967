"""How much of its likes a worker publishes for all to learn, and how often.

Every worker pays for each training batch and for each like in it. Both are limited for the
deployment as a whole, or adding workers would soon stop helping.
"""

import random
import time
from collections.abc import Iterable
from math import inf

from palate_service.topics.training import Likes

BATCHES_PER_SECOND = 50  # and each worker publishes what it holds before it commits
OTHERS_LIKES_PER_SECOND = 20_000  # the most that a worker learns from all the others
BURST_SECONDS = 100  # of that rate may be saved up, so that an import is learned whole


class HeldLikes:
    def __init__(self, share: float) -> None:
        """`share` is the part of the log's partitions that this worker owns."""
        self._held: list[Likes] = []
        self._seconds_between = 1 / (BATCHES_PER_SECOND * share) if share else inf
        self._rate = OTHERS_LIKES_PER_SECOND * share / (1 - share) if share < 1 else inf
        self._allowance, self._taken_at = 0.0, -inf
        self._salt = random.getrandbits(32)  # or a user could choose ids that are always sampled

    def exchange(self, likes: Iterable[Likes]) -> list[Likes]:
        """Hold these too. If a batch is due, `take` it."""
        self._held += likes
        is_due = self._held and time.monotonic() - self._taken_at >= self._seconds_between
        return self.take() if is_due else []

    def take(self) -> list[Likes]:
        """All that are held, or past the limit a sample of them."""
        held, self._held, now = self._held, [], time.monotonic()
        if not held:
            return []
        earned, self._taken_at = (now - self._taken_at) * self._rate, now
        self._allowance = min(self._allowance + earned, BURST_SECONDS * self._rate)
        count = sum(len(part.likes) for part in held)
        if count > max(0, self._allowance):
            chance = self._allowance / count
            held = [self._sampled(part, chance) for part in held]
        self._allowance -= sum(len(part.likes) for part in held)
        return held

    def _sampled(self, part: Likes, chance: float) -> Likes:
        """Baskets stay whole. Impressions are thinned alike, as new items are judged by both."""
        return part._replace(
            likes=[x for x in part.likes if hash((self._salt, x.basket)) % 1000 < 1000 * chance],
            showings=[showing for showing in part.showings if random.random() < chance],
        )
