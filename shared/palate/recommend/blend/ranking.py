"""The `blend` ranking: lists from every signal, and the lessons that tune their mix."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from palate.recommend.blend import snapshots
from palate.recommend.blend.counting import remember
from palate.recommend.blend.lessons import EXAMPLE, Lesson, first_likes
from palate.recommend.blend.memory import Memory
from palate.recommend.blend.mix import Mix
from palate.recommend.blend.options import SIGNALS, BlendOptions
from palate.recommend.blend.survey import Survey
from palate.recommend.catalog import Catalog
from palate.recommend.keys import key_of
from palate.recommend.options import ContentOptions
from palate.recommend.profile import Profile, Profiles
from palate.recommend.ranking import NO_ROW, Ranked
from palate.records import Filters, Item

# Every like is an example for the mix until there have been this many. Then ever fewer are.
MATURE_LIKES = 50_000
MIN_EXAMPLE_SHARE = 1 / 32

Like = tuple[Profile, int]


class Blend:
    """What it has learned depends only on the lessons given to `learn`, and on their order."""

    def __init__(self, catalog: Catalog, options: BlendOptions) -> None:
        self._catalog = catalog
        self._memory = Memory.empty(options.max_learned_items)
        self._mix = Mix(options.pinned_weights)
        self._survey = Survey(catalog, self._memory, self._mix, options)

    def rank(self, profiles: Profiles, k: int, allowed: NDArray[np.bool_], now: float) -> Ranked:
        """Each profile's best `k`. A score is the item's share of the odds among the candidates."""
        return self._survey.lists(profiles, k, allowed, now)

    def study(self, likes: Sequence[Like], now: float) -> bytes:
        """The lesson in these likes, each a profile just before it and the liked item's key.

        It changes nothing that is learned, and is empty if there is nothing to teach.
        """
        profiles = Profiles.of([profile for profile, _ in likes])
        noted, positions = first_likes(profiles, [key for _, key in likes])
        if not positions:
            return b""
        clock = self._memory.clock
        share = max(MIN_EXAMPLE_SHARE, (MATURE_LIKES / (1 + clock)) ** 2)
        # The lot's lower digits are as good as a second draw, for the seed of the rivals.
        examples = b"".join(
            self._example(likes[at], lot * 251 % 1, now)
            for at in positions
            if (lot := _lot(likes[at], clock)) < share
        )
        return Lesson(noted, np.frombuffer(examples, EXAMPLE)).encode()

    def learn(self, lessons: Sequence[bytes]) -> None:
        """Take in lessons. ValueError, with nothing learned, if one is damaged or too new."""
        likes, examples = Lesson.decode(lessons)
        remember(self._memory, likes)
        if len(examples):
            self._mix.learn(examples)

    def snapshot(self) -> bytes:
        """Everything learned, for `restore`."""
        return snapshots.dump(self._memory, self._mix)

    def restore(self, data: bytes) -> None:
        """Go back to a snapshot. ValueError, with nothing changed, if it is damaged or too new."""
        snapshots.load(data, self._memory, self._mix)

    def weights(self) -> dict[str, float]:
        """Each signal's weight, pinned or learned, on the scale of `pinned_weights`."""
        return self._mix.weights()

    def explain(self, profile: Profile, item_id: str, now: float) -> dict[str, float]:
        """Each signal's share in the item's score, with `dislike`. Their sizes add up to 1.

        A negative share counts against the item. All are 0 for a met item, which has no score.
        KeyError if the item is unknown.
        """
        (row,) = self._catalog.rows_of(np.array([key_of(item_id)])).tolist()
        if row == NO_ROW:
            raise KeyError(item_id)
        allowed = self._catalog.allowed(Filters(), now).copy()
        allowed[row] = True
        rows, features, scores = self._survey.candidates(profile, allowed, now, row)
        gains = np.zeros(len(SIGNALS) + 1)
        if len(rows) and rows[0] == row:
            by_signal, undemoted = self._mix.gains(features[:, :1])
            gains[:] = *by_signal[:, 0], scores[0] - undemoted[0]
        shares = (gains / (np.abs(gains).sum() or 1)).round(4) + 0.0
        return dict(zip((*SIGNALS, "dislike"), shares.tolist(), strict=True))

    def warm_up(self) -> None:
        """Compile or load every kernel on a throw-away blend, so that no live event waits."""
        catalog = Catalog(ContentOptions())
        catalog.apply([(name, Item(name, title="warm up")) for name in "abc"])
        catalog.refit()
        blend = Blend(catalog, BlendOptions(max_learned_items=100))
        profile = Profile().updated(key_of("a"), 1.0, 1.0, True)
        blend.learn([blend.study([(profile, key_of("b"))], 0.0)])
        blend.restore(blend.snapshot())
        blend.rank(Profiles.of([profile]), 2, catalog.allowed(Filters(), 0.0), 0.0)
        blend.explain(profile, "b", 0.0)

    def _example(self, like: Like, seed: float, now: float) -> bytes:
        """A like is an example only if its item was a candidate, as those are all the mix sees."""
        (profile, key), catalog = like, self._catalog
        rows, features, _ = self._survey.candidates(profile, catalog.allowed(Filters(), now), now)
        (places,) = (catalog.keys.take(rows) == key).nonzero()
        if len(places) and len(rows) > 1:
            return self._mix.example(features, len(rows), int(places[0]), seed)
        return b""


def _lot(like: Like, clock: int) -> float:
    """A number from 0 to 1, as good as random, and the same in a replay."""
    profile, key = like
    return hash((key, len(profile.packed), clock)) % 65_521 / 65_521
