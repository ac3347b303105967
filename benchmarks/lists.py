"""What `related` foresees, and what rules, re-ranking and a stored user cost.

python -m benchmarks.lists [related] [rules]
"""

import argparse
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import islice

import msgspec
import numpy as np

from benchmarks import workload
from benchmarks.ranking_quality import records
from benchmarks.tables import print_head, print_row
from palate.recommend.betas import Betas
from palate.recommend.evaluation.replay import replay
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.recommender import Recommender
from palate.recommend.spec import Boost, ListSpec
from palate.records import Event, Item

K = 5
ITEMS, USERS, REQUESTS, ROUNDS = 64_000, 2_000, 300, 5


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


def attributes(rng: random.Random) -> dict:
    return {
        "price": round(rng.lognormvariate(3, 1), 2),
        "brand": f"brand{int(rng.paretovariate(0.5)) % 2000}",
        "regions": rng.sample(["de", "fr", "uk", "us", "es"], 3),
        "on_sale": rng.random() < 0.1,
        "stock": rng.randrange(100),
        "rating": rng.uniform(1, 5),
        **{name: f"{name}{rng.randrange(20)}" for name in ("colour", "size", "kind", "seller")},
    }


def rules() -> None:
    """One request at a time, from the keys to the finished list."""
    rng = random.Random(workload.SEED)
    items = [msgspec.structs.replace(i, attributes=attributes(rng)) for i in workload.items(ITEMS)]
    events = list(islice(workload.events(len(items), USERS), USERS * workload.HISTORY))
    recommender, users = learned(items, events)
    ids = [item.item_id for item in items]
    given = [tuple(rng.sample(ids, 1000)) for _ in range(REQUESTS)]

    def ruled(_: int) -> ListSpec:
        where = f"price < {rng.uniform(10, 100)} and 'de' in regions and stock > 0"
        return ListSpec(where=where, boosts=(Boost("on_sale", 2),), max_per={"brand": 2})

    kinds: dict[str, Callable[[int], ListSpec]] = {
        "Plain": lambda _: ListSpec(),
        "A new `where` each time, a boost and a cap": ruled,
        "Re-ranking 100 candidates": lambda n: ListSpec(candidates=given[n][:100]),
        "Re-ranking 1,000 candidates": lambda n: ListSpec(candidates=given[n]),
        "A cart of 3 items": lambda n: ListSpec(item_ids=given[n][:3]),
        "Places 91 to 100": lambda _: ListSpec(offset=90),
        "`repeats: allow`": lambda _: ListSpec(repeats="allow"),
        "`similar`": lambda n: ListSpec(source="similar", item_ids=given[n][:1]),
        "`related`": lambda _: ListSpec(source="related"),
        "`popular`": lambda _: ListSpec(source="popular"),
        "`new`": lambda _: ListSpec(source="new"),
    }
    seconds = defaultdict(list)
    for _ in range(ROUNDS):
        for name, spec in kinds.items():
            start = time.process_time()
            for number in range(REQUESTS):
                recommender.lists([users[number]], spec(number), time.time())
            seconds[name].append((time.process_time() - start) / REQUESTS)
    print_head(f"{len(items):,} items with ten attributes", "List", "CPU ms", "Times plain")
    for name, times in seconds.items():
        print_row(name, 1000 * np.median(times), np.median(times) / np.median(seconds["Plain"]))


def main() -> None:
    parts = {"related": related, "rules": rules}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(parts))
    for name in parser.parse_args().names or parts:
        parts[name]()


if __name__ == "__main__":
    main()
