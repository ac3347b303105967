"""A small random shop, with a plain record of what its users did."""

import random
from collections import defaultdict
from itertools import count

from palate.recommend.blend import Blend
from palate.recommend.catalog import Catalog
from palate.recommend.content import ContentRanking
from palate.recommend.lists.spec import ListSpec
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.profile import Profile
from palate.recommend.recommender import Recommender
from palate.recommend.users.applying import Users
from palate.recommend.users.betas import Betas
from palate.recommend.users.events import weigh
from palate.records import Event, Item

NOW, DAY = 1.8e9, 86_400
ATTRIBUTES = {
    "number": [0, 1, 2.5, -3],
    "brand": ["de", "den", "fr", *"abcdefgh"],
    "regions": [[], ["de"], ["de", "fr"], ["fr"]],
}
TYPES = ["view", "view", "add_to_cart", "purchase", "remove_from_cart", "delete"]


def random_item(rng, number):
    return Item(
        f"item{number}",
        text=" ".join(f"word{rng.randrange(40)}" for _ in range(6)),
        tags=rng.sample(["red", "big"], rng.randrange(3)),
        available=rng.random() > 0.05,
        published_at=NOW - rng.uniform(-3, 60) * DAY,
        attributes={name: rng.choice(v) for name, v in ATTRIBUTES.items() if rng.random() < 0.9},
        group_id=f"group{rng.randrange(30)}" if rng.random() < 0.4 else None,
    )


class Shop:
    def __init__(self, items, **options):
        self.catalog, self.items = Catalog(ContentOptions()), {}
        self.add(*items)
        self.blend = Blend(self.catalog, BlendOptions(**options))
        self.recommenders = {
            "blend": Recommender(self.catalog, self.blend),
            "content": Recommender(self.catalog, ContentRanking(self.catalog)),
        }
        self.events, self._users, self._offsets = defaultdict(list), Users(), count()

    @classmethod
    def random(cls, seed, items=200, users=30):
        rng = random.Random(seed)
        shop = cls([random_item(rng, number) for number in range(items)])
        ids = list(shop.items)
        for user in range(users):
            own = rng.sample(ids, 12)
            shop.play(Event(user, rng.choice(TYPES), rng.choice(own)) for _ in range(25))
        return shop

    def add(self, *items):
        self.items |= {item.item_id: item for item in items}
        self.catalog.apply([(item.item_id, item) for item in items])
        self.catalog.refit()

    def play(self, events):
        likes, now = [], int(NOW * 1000)
        for event in events:
            self.events[event.user_id].append(event)
            weighed = weigh(event, Betas(), 0, next(self._offsets), now)
            likes.append(self._users.apply(weighed, 0, 0.8, now))
        self.blend.learn([self.blend.build_training_batch(list(filter(None, likes)), NOW)])

    def profile(self, user):
        return self._users.users[user].profile if user in self._users.users else Profile()

    def list(self, user=None, ranking="blend", now=NOW, **keys):
        recommender, spec = self.recommenders[ranking], ListSpec(**keys)
        if user is None:
            return recommender.visitor_list(spec, now)
        return recommender.lists([self.profile(user)], spec, now).items[0]

    def ids(self, *arguments, **keys):
        return [place.item_id for place in self.list(*arguments, **keys)]
