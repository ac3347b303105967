"""What a worker publishes of its likes, and what a rebuild learns from the log."""

from collections import Counter
from types import SimpleNamespace

import msgspec
import pytest

from palate.recommend.retrieval.new_items import MAX_UNREAD_USERS
from palate.recommend.users.applying import Like
from palate.recommend.users.betas import Betas
from palate.recommend.users.events import weigh
from palate.records import Event, Item
from palate_service.agents.recommender import training
from palate_service.agents.recommender.training import HeldLikes
from palate_service.replicas import rebuilding
from palate_service.topics.event_log import FORMAT, LogRecord
from palate_service.topics.training import Likes
from tests.unit.blend.test_new_items import DAY, share_with, started
from tests.unit.blend.world import NOW, NOW_MS, Site, library, reads

BASKET = 5


@pytest.fixture
def publish(monkeypatch):
    """Each batch that a worker publishes, when it is given `likes` every 10 ms."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(training, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(training, "BURST_SECONDS", 2)
    training.random.seed(0)

    def publish(workers, likes, seconds):
        held, batches = HeldLikes(1 / workers), []
        for step in range(100 * seconds):
            clock.now += 0.01
            some = [Like(None, None, 0, (step * likes + n) // BASKET) for n in range(likes)]
            batches.append(held.exchange([Likes("log 0", step, some, range(likes))]))
        return [batch for batch in [*batches, held.take()] if batch]

    return publish


def baskets(batches):
    return Counter(like.basket for batch in batches for part in batch for like in part.likes)


@pytest.mark.parametrize(("workers", "likes"), [(1, 500), (10, 20)])
def test_below_the_limit_every_like_is_published_in_few_batches(publish, workers, likes):
    batches = publish(workers, likes, seconds=2)
    assert baskets(batches).total() == 200 * likes
    assert [part.offset for batch in batches for part in batch] == list(range(200))
    assert len(batches) <= 2 + 2 * training.BATCHES_PER_SECOND / workers


@pytest.mark.parametrize("workers", [10, 100])
def test_past_the_limit_whole_baskets_are_sampled_and_impressions_alike(publish, workers):
    batches = publish(workers, likes=100, seconds=10)
    allowed = 12 * training.OTHERS_LIKES_PER_SECOND / (workers - 1)  # with the burst
    assert baskets(batches).total() == pytest.approx(allowed, rel=0.15)
    assert set(baskets(batches).values()) == {BASKET}
    showings = sum(len(part.showings) for batch in batches for part in batch)
    assert showings == pytest.approx(allowed, rel=0.15)


def replayed(blend, events):
    replay = rebuilding.Replay(blend, 100, len(events))
    for offset, event in enumerate(events):
        time = NOW_MS + offset
        record = LogRecord(FORMAT, 1, "events", 0.9, 0, [weigh(event, Betas(), 0, offset, time)])
        value = msgspec.msgpack.encode(record)
        replay.apply(SimpleNamespace(partition=0, timestamp=time, value=value), teaches=True)
    replay.teach()
    return replay.users


def test_a_rebuild_holds_few_users_and_markers_and_keeps_the_active(monkeypatch):
    monkeypatch.setattr(rebuilding, "MAX_USERS", 20)
    events, site = [], Site()
    for number, item in enumerate(library()[:90]):
        events += [Event(user, "read", item.item_id) for user in ("regular", f"visitor{number}")]
        events.append(Event(f"gone{number}", "forget"))
    users = replayed(site.blend, events)
    assert max(len(users.users), len(users.markers)) <= 20
    assert len(users.users["regular"].profile.met) == 90
    assert site.blend.likes_learned == 180


def test_a_rebuild_learns_which_new_items_were_shown_in_vain():
    new = [Item(name, text=name) for name in ("shown", "unshown")]
    site = started(Site().play(reads("topic")), (NOW - 9 * DAY, library()), (NOW, new))
    viewers = map(str, range(MAX_UNREAD_USERS))
    replayed(site.blend, [Event(user, "impression", item_ids=["shown"]) for user in viewers])
    assert share_with(site, "shown") == 0 < share_with(site, "unshown")
