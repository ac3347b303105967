"""A small site, run as a worker would run it."""

import random
from itertools import count

from msgspec.structs import replace

from palate.recommend.blend import Blend
from palate.recommend.catalog import Catalog
from palate.recommend.features import GROUPS
from palate.recommend.features.base import compute_features
from palate.recommend.keys import key_of
from palate.recommend.lists.spec import ListSpec
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.profile import Profile
from palate.recommend.query import Query
from palate.recommend.recommender import Recommender
from palate.recommend.retrieval import SOURCES
from palate.recommend.retrieval.candidates import retrieve
from palate.recommend.statistics.items import HALF_LIVES
from palate.recommend.users.applying import Like, Users
from palate.recommend.users.betas import Betas
from palate.recommend.users.events import weigh
from palate.recommend.users.user import User
from palate.records import Event, Filters, Item

TOPICS, PER_TOPIC = 10, 30
NOW, NOW_MS = 1e9, 10**12


def text_on(topic, rng):
    return " ".join(f"topic{topic}word{word}" for word in rng.sample(range(24), 8))


def library():
    """Items named TOPIC-NUMBER, which share words only within a topic."""
    rng = random.Random(0)
    return [
        Item(f"{topic}-{number}", text=text_on(topic, rng), tags=[f"shelf{topic}"])
        for number in range(PER_TOPIC)
        for topic in range(TOPICS)
    ]


def topic_of(item_id):
    return item_id.split("-")[0]


def reads(habit, users=150, each=8):
    """A log in which users read by `topic`, along one fixed `path`, by `fashion` or at `random`."""
    rng = random.Random(1)
    ids = [item.item_id for item in library()]
    path = rng.sample(ids, len(ids))
    events = []
    for user in range(users):
        start = rng.randrange(len(ids))
        chosen = {
            "topic": rng.sample(ids[start % TOPICS :: TOPICS], each),
            "path": (2 * path)[start : start + each],
            "fashion": rng.sample((2 * path)[user % len(ids) :][:12], each),
            "random": rng.sample(ids, each),
        }
        events += [Event(f"user{user}", "read", item_id) for item_id in chosen[habit]]
    return events


def timed(events, step=1):
    """The same events, `step` seconds apart and ending just before NOW."""
    start = NOW - step * len(events)
    return [replace(event, timestamp=start + step * at) for at, event in enumerate(events)]


def orders(users=40, rounds=8):
    """A log of orders, each with its user's three staples and a random topic's items. And those."""
    rng, ids, events = random.Random(2), [item.item_id for item in library()], []
    staples = {f"user{user}": rng.sample(ids, 3) for user in range(users)}
    for order in range(users * rounds):
        user, time = f"user{order % users}", NOW - 3_600 * (users * rounds - order)
        lines = staples[user] + rng.sample(ids[rng.randrange(TOPICS) :: TOPICS], 3)
        for item_id in rng.sample(lines, len(lines)):
            events.append(Event(user, "purchase", item_id, timestamp=time, basket_id=order))
    return events, staples


def like_of(profile, item_id):
    return Like(profile, weigh(Event("", "read", item_id), Betas(), 0, 0, NOW_MS), int(NOW), 0)


class Site:
    def __init__(self, items=None, max_met_items=10_000, **options):
        self.catalog = Catalog(ContentOptions())
        self.add(*(library() if items is None else items))
        self.catalog.refit()
        self.blend = Blend(self.catalog, BlendOptions(**options), max_met_items)
        self.max_met_items = max_met_items
        self._users, self._offsets = Users(max_met_items), count()
        self.profiles, self.batches = {}, []

    def add(self, *items, arrived_at=None):
        times = arrived_at and [arrived_at] * len(items)
        self.catalog.apply([(item.item_id, item) for item in items], times)

    def profile(self, user):
        return self.profiles.get(user, Profile())

    def play(self, events, batch=1, now=NOW):
        """Kafka takes every event at `now`. Likes are learned `batch` at a time."""
        betas, likes, now_ms = Betas(), [], int(1000 * now)
        for event in events:
            user = self._users.users.setdefault(event.user_id, User())
            user.profile = self.profile(event.user_id)
            weighed = weigh(event, betas, 0, next(self._offsets), now_ms)
            if like := self._users.apply(weighed, 0, betas.alpha, now_ms):
                likes.append(like)
            if len(likes) == batch:
                likes = self._learn(likes)
            self.profiles[event.user_id] = user.profile
        if likes:
            self._learn(likes)
        return self

    def _learn(self, likes):
        self.batches.append(self.blend.build_training_batch(likes, NOW))
        self.blend.learn(self.batches[-1:])
        return []

    def slow_count(self, item_id):
        """The item's trend at the longest half-life."""
        statistics = self.blend._statistics.join(self.catalog)
        (item,) = statistics.items[statistics.items["key"] == key_of(item_id)]
        return 2 ** (item["popularity"][-1] - statistics.clock / HALF_LIVES[-1])

    def do(self, user, kind, *item_ids, rating=None):
        return self.play(Event(user, kind, item_id, rating=rating) for item_id in item_ids)

    def list(self, user, k=10, now=NOW, repeats=None, pinned_weights=None, **filters):
        keys = {"repeats": repeats, "pinned_weights": pinned_weights}
        spec = ListSpec(k=k, filters=Filters(**filters), **keys)
        return Recommender(self.catalog, self.blend).lists([self.profile(user)], spec, now).items[0]

    def ids(self, user, k=10, **arguments):
        return [place.item_id for place in self.list(user, k, **arguments)]

    def query(self, user, now=NOW, **keys):
        allowed, spec = self.catalog.allowed(Filters(), now), ListSpec(**keys)
        return self.blend._joined(Query(self.catalog, [self.profile(user)], 10, allowed, now, spec))

    def features(self, user, now=NOW, **keys):
        """The user's candidates' ids, and their features."""
        query = self.query(user, now, **keys)
        candidates = retrieve(query, SOURCES)
        ids = [self.catalog.ids[row] for row in candidates.rows]
        return ids, compute_features(query, candidates, GROUPS)
