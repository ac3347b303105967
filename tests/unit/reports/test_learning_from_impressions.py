import numpy as np
import pytest

from palate.recommend.profile import Profile
from palate.recommend.ranker.examples import NEGATIVES, build_examples
from palate.recommend.ranker.shown import UNSHOWN, log_attention
from palate.recommend.retrieval.new_items import MAX_UNREAD_USERS
from palate.recommend.users import impressions
from palate.recommend.users.applying import Like, Users
from palate.recommend.users.betas import Betas
from palate.recommend.users.events import Action, WeighedEvent, weigh
from palate.records import Event, Item
from tests.unit.blend.test_new_items import DAY, share_with, started
from tests.unit.blend.world import NOW, Site, library, reads


def test_the_items_that_were_passed_over_are_the_negatives_weighed_by_position():
    keys, spans = np.tile(np.arange(100), 3), np.array([[0, 100], [100, 200], [200, 300]])
    profile = Profile(shown=impressions.with_impression(b"", keys[:4].tobytes(), 5000, 1, ""))
    likes = [
        Like(profile, WeighedEvent(Action.UPDATE, "", item_key=key), time, 0)
        for key, time in [(2, 5060), (2, 9000), (50, 5060)]  # only the first came from the list
    ]
    attention = log_attention(likes, spans, keys)
    assert np.exp(attention[:5]) == pytest.approx(UNSHOWN + np.array([*np.r_[1:5] ** -0.7, 0]))
    assert not attention[100:].any()

    features, scores = keys[None].astype(np.float32), np.zeros(300, np.float32)
    examples = build_examples(
        features, scores, spans[:1], np.array([2]), np.array([0.5]), attention
    )
    (liked, *negatives), odds = (
        examples.features[0, 0],
        np.exp(examples.corrections[0].astype(float)),
    )
    assert liked == 2
    assert np.isin(negatives, [0, 1, 3]).sum() >= NEGATIVES - 1
    # With equal scores, the model expects the click as often as that place is looked at.
    looked_at = np.exp(attention[:100])
    assert odds[0] / odds.sum() == pytest.approx(looked_at[2] / looked_at.sum(), rel=0.01)


def test_the_exploration_slot_goes_to_the_least_shown_and_stops_for_a_failure():
    new = [Item(name, text=name) for name in ("one", "two")]
    site = started(Site().play(reads("topic")), (NOW - 9 * DAY, library()), (NOW, new))
    viewers = Users()

    def show(item_id, numbers):
        for number in numbers:
            event = weigh(Event(number, "impression", item_ids=[item_id]), Betas(), 0, 0, 0)
            viewers.apply(event, 0, 1, int(1000 * NOW))
        showings = viewers.take_feedback().showings
        site.blend.learn([site.blend.build_training_batch([], NOW, showings)])

    def in_the_slot():
        return {name for name in ("one", "two") if share_with(site, name) > 0.05}

    assert in_the_slot() == {"one", "two"}
    show("one", range(5))
    assert in_the_slot() == {"two"}
    show("two", [0] * 500)  # one user counts once
    assert in_the_slot() == {"two"}
    show("two", range(MAX_UNREAD_USERS))
    assert in_the_slot() == {"one"}
    snapshot = site.blend.snapshot()
    show("one", range(MAX_UNREAD_USERS))
    assert in_the_slot() == set()
    site.blend.restore(snapshot)
    assert in_the_slot() == {"one"}
