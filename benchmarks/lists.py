"""What `related` foresees, and what each kind of list costs in the library.

python -m benchmarks.lists [related] [rules]
"""

import argparse
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice

import msgspec
import numpy as np

from benchmarks import workload
from benchmarks.ranking_quality import records
from benchmarks.service.features import samples
from benchmarks.tables import print_growth, print_head, print_row
from palate.recommend.evaluation.replay import replay
from palate.recommend.lists.spec import ListSpec
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.recommender import Recommender
from palate.recommend.users.betas import Betas
from palate.records import Event, Item

K = 5
SIZES, USERS, REQUESTS, ROUNDS = (10_000, 100_000), 500, 50, 3


def learned(items: Sequence[Item], events: Sequence[Event]) -> tuple[Recommender, list]:
    state = replay(items, events, Betas(), ContentOptions(), BlendOptions())
    assert state.blend
    return Recommender(state.catalog, state.blend), list(state.profiles.values())


def baskets_of(events: Sequence[Event]) -> list[list[str]]:
    baskets = defaultdict(dict)
    for event in events:
        baskets[event.basket_id][event.item_id] = None
    return [list(basket) for basket in baskets.values()]


def related() -> None:
    """Both learn from the first 80% of the log. Each item of each later order is a query."""
    items, events = (
        records("online-retail", "items", Item),
        records("online-retail", "events", Event),
    )
    cut = int(0.8 * len(events))
    together: dict[str, Counter[str]] = defaultdict(Counter)
    for basket in baskets_of(events[:cut]):
        for item_id in basket:
            together[item_id].update(other for other in basket if other != item_id)
    recommender, _ = learned(items, events[:cut])
    ids, spec = [item.item_id for item in items], ListSpec(k=K, source="related")
    lists = {
        "Co-counting": [[other for other, _ in together[i].most_common(K)] for i in ids],
        "`related`": [
            [place.item_id for place in places]
            for places in recommender.item_lists(ids, spec, time.time())
        ],
    }
    orders = [set(basket) for basket in baskets_of(events[cut:]) if len(basket) > 1]
    print_head(f"online-retail: {len(orders):,} orders", "Method", "Precision at 5")
    for name, found in lists.items():
        by_id = dict(zip(ids, found, strict=True))
        hits = [np.mean([len(order.intersection(by_id[i])) for i in order]) for order in orders]
        print_row(name, f"{np.mean(hits) / K:.4f}")


def rules() -> None:
    small, large = map(_milliseconds, SIZES)
    caption = "CPU ms for one request, on items with ten attributes and an embedding."
    print_head(caption, "List", *(f"{size:,} items" for size in SIZES), "Growth")
    for name in samples.LISTS:
        print_growth(name, (small[name], large[name]))


def _milliseconds(size: int) -> dict[str, float]:
    """One request at a time, from the keys to the finished list."""
    rng, now = random.Random(workload.SEED), time.time()
    events = islice(workload.events(size, USERS), USERS * workload.HISTORY)
    dated = [msgspec.structs.replace(event, timestamp=now) for event in events]
    recommender, users = learned(list(samples.products(size)), dated)
    seconds = defaultdict(list)
    for _ in range(ROUNDS):
        for name, keys in samples.LISTS.items():
            requests = [keys(rng, size) for _ in range(REQUESTS)]
            start = time.process_time()
            for user, request in zip(users, requests, strict=False):
                recommender.lists([user], msgspec.convert(request, ListSpec), now)
            seconds[name].append((time.process_time() - start) / REQUESTS)
    return {name: 1000 * float(np.median(times)) for name, times in seconds.items()}


def main() -> None:
    parts = {"related": related, "rules": rules}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(parts))
    for name in parser.parse_args().names or parts:
        parts[name]()


if __name__ == "__main__":
    main()
