import numpy as np
import pytest

from palate.recommend.ranker.examples import Examples
from palate.recommend.statistics import likes as sampling
from palate.recommend.storage.formats import decode_batch, decode_snapshot
from tests.unit.blend.world import NOW, Site, library, like_of, reads

USERS = [f"user{number}" for number in range(40)]


def sizes(data):
    likes, stored, *_ = decode_batch(data)
    return len(likes), len(Examples.load(stored, stored.names).features)


@pytest.fixture(scope="module")
def author():
    return Site().play(reads("path"))


@pytest.mark.parametrize(
    ("habit", "signal"), [("topic", "content"), ("path", "proximity"), ("fashion", "trend")]
)
def test_the_signal_that_predicts_likes_gains_weight(habit, signal):
    pinned = {"proximity": 0} if habit == "fashion" else {}  # the graph predicts a fashion too
    learned = Site(pinned_weights=pinned).play(reads(habit)).blend.weights()
    from_noise = Site(pinned_weights=pinned).play(reads("random")).blend.weights()
    assert learned[signal] > from_noise[signal] + 1


def test_training_batches_teach_the_same_in_any_groups_and_to_any_catalog(author):
    for items, size in [([], 1), (library()[::-1], 7), (library(), 5_000)]:
        learner = Site(items).blend
        for start in range(0, len(author.batches), size):
            learner.learn(author.batches[start : start + size])
        assert learner.snapshot() == author.blend.snapshot()


def test_an_item_that_arrives_after_its_likes_has_their_trend():
    site = Site([])
    for user in "abc":
        site.do(user, "read", "7-20")
    site.add(*library())
    assert site.ids("newcomer")[0] == "7-20"


def test_building_a_batch_and_ranking_change_nothing(author):
    before = author.blend.snapshot()
    assert author.blend.build_training_batch([like_of(author.profile("user0"), "0-0")], NOW)
    author.list("user0")
    assert author.blend.snapshot() == before


def test_a_batch_of_500_likes_fits_a_record(author):
    likes = [like_of(author.profile(user), i) for user in USERS for i in author.ids(user, 16)]
    del likes[500:]
    batch = author.blend.build_training_batch(likes, NOW)
    assert sizes(batch) == (500, 500)
    assert len(batch) < 900_000
    assert author.blend.build_training_batch([], NOW) == b""


def test_a_mature_ranker_samples_few_likes_and_counts_them_all(author, monkeypatch):
    monkeypatch.setattr(sampling, "MATURE_LIKES", 10)
    likes = [like_of(author.profile(user), i) for user in USERS for i in author.ids(user)]
    counted, examples = sizes(author.blend.build_training_batch(likes, NOW))
    assert counted == 400
    assert 0 < examples < 30


@pytest.mark.parametrize("kinds", [["read"], ["read", "delete"]])
def test_one_user_repeating_adds_no_trend_and_few_examples(kinds):
    site = Site().do("eve", "read", "7-20")
    once = site.slow_count("7-20"), decode_snapshot(site.blend.snapshot())[2].daily
    for kind in kinds * 300:
        site.do("eve", kind, "7-20")
    _, ranker, counts = decode_snapshot(site.blend.snapshot())
    assert (site.slow_count("7-20"), counts.daily, site.blend.likes_learned) == (*once, 1)
    assert ranker.seen <= 255
    assert "7-20" not in site.ids("newcomer")


def test_one_user_cannot_tie_an_item_to_all_that_they_read():
    site = Site()
    for item in library()[:200]:
        site.do("eve", "read", "7-29", item.item_id)
    statistics = site.query("eve").statistics
    edges = statistics.edges[statistics.slots[site.catalog.ids.index("7-29")]]
    assert 0 < np.count_nonzero(edges["slot"]) <= 15


@pytest.mark.parametrize("max_items", [100, 40_000])
def test_a_restored_blend_ranks_and_learns_as_if_it_never_stopped(author, max_items):
    steady, restored = Site(max_learned_items=max_items), Site(max_learned_items=max_items)
    steady.blend.learn(author.batches[:701])
    restored.blend.restore(steady.blend.snapshot())
    for site in (steady, restored):
        site.blend.learn(author.batches[701:])
        site.profiles = author.profiles
    assert restored.blend.snapshot() == steady.blend.snapshot()
    assert [restored.list(user) for user in USERS] == [steady.list(user) for user in USERS]


def test_a_snapshots_buffer_can_be_used_again_without_changing_what_it_restored(author):
    buffer, restored = author.blend.snapshot(), Site().blend
    restored.restore(buffer)
    assert Site().blend.snapshot(buffer) == Site().blend.snapshot()
    assert restored.snapshot(buffer) == author.blend.snapshot()


def test_full_statistics_forget_the_least_liked():
    site = Site(max_learned_items=100)
    for user in "abcde":
        site.do(user, "read", "1-1", "8-8")
    empty = len(Site().blend.snapshot())
    site.do("crawler", "read", *map(str, range(2_000)))
    assert len(site.blend.snapshot()) < empty + 100 * 1_500
    site.do("ann", "read", "1-1")
    assert site.blend.explain(site.profile("ann"), "8-8", NOW)["proximity"] > 0


def test_a_snapshot_can_be_restored_into_less_room(author):
    small = Site(max_learned_items=100)
    small.blend.restore(author.blend.snapshot())
    assert small.blend.weights() == author.blend.weights()
    assert len(small.blend.snapshot()) < len(author.blend.snapshot())
    assert len(small.do("ann", "read", "0-0", "1-1").list("ann")) == 10
