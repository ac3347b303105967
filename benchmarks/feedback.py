"""Simulated clicks with and without each use of impressions, on the library."""

import random
import statistics
from itertools import count, product
from typing import get_args

from msgspec.structs import replace

from benchmarks.tables import print_head, print_row
from palate.recommend.blend import Blend
from palate.recommend.catalog import Catalog
from palate.recommend.lists.spec import ListSpec
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.recommender import Recommender
from palate.recommend.users.applying import Users
from palate.recommend.users.betas import Betas
from palate.recommend.users.events import weigh
from palate.recommend.users.impressions import NO_ROTATION
from palate.recommend.users.user import User
from palate.records import Item
from palate.times import DAY_SECONDS
from palate_service.demo.readers import ReaderModel, Readers

CATALOGS = (3_000, 500)
TOPICS, READERS, VISITS, DAYS, AT_ONCE = 12, 400, 8_000, 14, 32
SEEDS = range(8)  # the rules' constants were chosen on others
START = 1_700_000_000


def made_up_items(size: int, seed: int) -> list[Item]:
    """Each has a topic and a part of it. Its words are of those, or common."""
    draw, items = random.Random(seed), []
    for number in range(size):
        topic = f"topic{draw.randrange(TOPICS)}"
        tags = [topic, f"{topic}part{draw.randrange(4)}"]
        words = [f"{draw.choice([*tags, 'common'])}word{draw.randrange(40)}" for _ in range(20)]
        items.append(Item(f"item-{number}", text=" ".join(words), tags=tags))
    return items


def clicks(size: int, model: ReaderModel, seed: int, rotates: bool, learns: bool) -> int:
    items, catalog = made_up_items(size, seed), Catalog(ContentOptions())
    catalog.apply([(item.item_id, item) for item in items])
    catalog.refit()
    blend, readers = Blend(catalog, BlendOptions()), Readers(items, READERS, model, seed)
    recommender, users, betas = Recommender(catalog, blend), Users(), Betas()
    spec, offsets, total = ListSpec(max_impressions=None if rotates else NO_ROTATION), count(), 0
    for done in range(0, VISITS, AT_ONCE):
        now, likes = START + DAYS * DAY_SECONDS * done // VISITS, []
        drawn = (readers.next_reader() for _ in range(AT_ONCE))
        some = {reader.user_id: reader for reader in drawn}
        profiles = [(users.users.get(user_id) or User()).profile for user_id in some]
        lists = recommender.lists(profiles, spec, now).items
        for reader, places in zip(some.values(), lists, strict=True):
            visit = readers.visit(reader, [place.item_id for place in places], None)
            total += len(visit.clicked)
            for event in visit.events:
                if event.item_ids and not (rotates or learns):
                    continue
                weighed = weigh(event, betas, 0, next(offsets), 1000 * now)
                if like := users.apply(weighed, 0, betas.alpha, 1000 * now):
                    unaware = like._replace(profile=replace(like.profile, shown=b""))
                    likes.append(like if learns else unaware)
        users.take_feedback()
        if likes:
            blend.learn([blend.build_training_batch(likes, now)])
    return total


def gain(after: list[int], before: list[int]) -> str:
    gains = [ours / theirs - 1 for ours, theirs in zip(after, before, strict=True)]
    return f"{statistics.mean(gains):+.1%} ± {statistics.stdev(gains) / len(gains) ** 0.5:.1%}"


def main() -> None:
    print_head(
        f"The change in clicks: the mean of {len(SEEDS)} seeds, and its standard error",
        *("Items", "Readers", "Learning", "Rotation", "Both", "Both, against learning"),
    )
    for size, model in product(CATALOGS, get_args(ReaderModel)):
        neither, learning, rotation, both = (
            [clicks(size, model, seed, *uses) for seed in SEEDS]
            for uses in product((False, True), repeat=2)
        )
        gains = [gain(some, neither) for some in (learning, rotation, both)]
        print_row(f"{size:,}", model, *gains, gain(both, learning))


if __name__ == "__main__":
    main()
