"""Simulated clicks with and without each use of impressions, on the library."""

import random
from itertools import count

from msgspec.structs import replace

from palate.recommend.betas import Betas
from palate.recommend.blend import Blend
from palate.recommend.catalog import Catalog
from palate.recommend.events import weigh
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.recommender import Recommender
from palate.recommend.spec import ListSpec
from palate.recommend.users import User, Users
from palate.records import Item
from palate.times import DAY_SECONDS
from palate_service.demo.readers import ReaderModel, Readers

ITEMS, TOPICS, READERS, VISITS, DAYS, AT_ONCE = 1000, 25, 1000, 20_000, 14, 32
START = 1_700_000_000
NEVER = 10**9  # as `max_impressions`, it turns rotation off


def made_up_items(numbers: range, seed: int) -> list[Item]:
    """Each has a topic and a part of it. Its words are of those, or common."""
    draw, items = random.Random(f"{seed} {numbers}"), []
    for number in numbers:
        topic = f"topic{draw.randrange(TOPICS)}"
        tags = [topic, f"{topic}part{draw.randrange(4)}"]
        words = [f"{draw.choice([*tags, 'common'])}word{draw.randrange(40)}" for _ in range(20)]
        items.append(Item(f"item-{number}", text=" ".join(words), tags=tags))
    return items


def clicks(model: ReaderModel, seed: int, rotates: bool, learns: bool, visits: int = VISITS) -> int:
    items, catalog = made_up_items(range(ITEMS), seed), Catalog(ContentOptions())
    catalog.apply([(item.item_id, item) for item in items])
    catalog.refit()
    blend, readers = Blend(catalog, BlendOptions()), Readers(items, READERS, model, seed)
    recommender, users, betas = Recommender(catalog, blend), Users(), Betas()
    spec, offsets, total = ListSpec(max_impressions=None if rotates else NEVER), count(), 0
    for done in range(0, visits, AT_ONCE):
        now = START + DAYS * DAY_SECONDS * done // visits
        some = list(
            {r.user_id: r for r in (readers.next_reader() for _ in range(AT_ONCE))}.values()
        )
        profiles = [(users.users.get(reader.user_id) or User()).profile for reader in some]
        likes = []
        for reader, places in zip(some, recommender.lists(profiles, spec, now).items, strict=True):
            visit = readers.visit(reader, [place.item_id for place in places], None)
            total += len(visit.clicked)
            for event in visit.events:
                weighed = weigh(event, betas, 0, next(offsets), 1000 * now)
                if like := users.apply(weighed, 0, betas.alpha, 1000 * now):
                    unseen = like._replace(profile=replace(like.profile, shown=b""))
                    likes.append(like if learns else unseen)
        users.take_outcomes()
        if likes:
            blend.learn([blend.build_training_batch(likes, now)])
    return total
