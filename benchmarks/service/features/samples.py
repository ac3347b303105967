"""Seeded records of any size, and the files that hold them."""

import csv
import gzip
import random
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

import msgspec
import numpy as np
import pyarrow
from msgspec.structs import replace
from openpyxl import Workbook
from pyarrow.parquet import write_table

from benchmarks import workload
from palate.records import Event, InputRecord, Item, Label, Message
from palate.times import DAY_SECONDS

FIRST_TIME = 1_700_000_000
TAGS = 20
DIMENSIONS, TOPICS, DRAWN_AT_ONCE, POOL = 128, 500, 10_000, 50_000
RULES = {
    "where": "price < 50 and 'de' in regions and stock > 0",
    "boosts": [{"where": "on_sale", "by": 2}],
    "max_per": {"brand": 2},
}
# Each makes a request's keys from a source of randomness and the size of the catalog.
LISTS: dict[str, Callable[[random.Random, int], dict]] = {
    "a plain list": lambda *_: {},
    "a new `where` each time, a boost and a cap": lambda rng, _: (
        RULES | {"where": RULES["where"].replace("50", str(rng.uniform(10, 100)))}
    ),
    "a `where` that orders strings": lambda rng, _: {
        "where": f"released > '{rng.randrange(2025)}'"
    },
    "a `where` that few items pass": lambda *_: {"where": "brand == 'brand77' and stock < 5"},
    "a pin": lambda rng, size: {"pins": [{"item_id": rng.randrange(size), "position": 2}]},
    "re-ranking 100 candidates": lambda rng, size: {"candidates": rng.sample(range(size), 100)},
    "re-ranking 1,000": lambda rng, size: {"candidates": rng.sample(range(size), 1000)},
    "a cart of 3 items": lambda rng, size: {"item_ids": rng.sample(range(size), 3)},
    "places 91 to 100": lambda *_: {"offset": 90},
    "`repeats: allow`": lambda *_: {"repeats": "allow"},
    "`similar`": lambda rng, size: {"source": "similar", "item_ids": [rng.randrange(size)]},
    "`related`": lambda *_: {"source": "related"},
    "`popular`": lambda *_: {"source": "popular"},
    "`new`": lambda *_: {"source": "new"},
}


def tagged_items(count: int) -> Iterator[Item]:
    """Each has one of TAGS tags, so that a filter's share of the catalog is known."""
    for number, item in enumerate(workload.items(count)):
        yield replace(item, tags=[f"shelf{number % TAGS}"])


def products(count: int) -> Iterator[Item]:
    """Items with ten attributes, an embedding and a date. Half are variants, in groups of four.

    Titles, texts and sets of attributes are drawn apart from pools, which is quick.
    """
    rng, now = random.Random(workload.SEED), time.time()
    real, attributes = list(workload.items(64_000)), [_attributes(rng) for _ in range(POOL)]
    for number, embedding in enumerate(islice(_embeddings(), count)):
        yield Item(
            str(number),
            rng.choice(real).title,
            real[number % len(real)].text,
            [f"shelf{number % TAGS}"],
            published_at=round(now - 1000 * DAY_SECONDS * rng.random()),
            attributes=rng.choice(attributes),
            group_id=f"g{number // 8}" if number % 2 else None,
            embedding=embedding,
        )


def _attributes(rng: random.Random) -> dict:
    return {
        "price": round(rng.lognormvariate(3, 1), 2),
        "brand": f"brand{int(rng.paretovariate(0.5)) % 2000}",
        "regions": rng.sample(["de", "fr", "uk", "us", "es"], 3),
        "on_sale": rng.random() < 0.1,
        "stock": int(100 * rng.random()),
        "rating": round(rng.uniform(1, 5), 3),
        "released": f"{int(rng.uniform(1990, 2026))}-{int(rng.uniform(1, 13)):02}",
        **{name: f"{name}{int(20 * rng.random())}" for name in ("colour", "size", "seller")},
    }


def _embeddings() -> Iterator[list[float]]:
    """Points around TOPICS centres."""
    rng = np.random.default_rng(workload.SEED)
    centres = rng.normal(size=(TOPICS, DIMENSIONS))
    while True:
        points = rng.choice(centres, DRAWN_AT_ONCE) + rng.normal(size=(DRAWN_AT_ONCE, DIMENSIONS))
        yield from map(np.ndarray.tolist, points.round(2))


def timed_events(count: int, *, shuffled: bool = False) -> list[Event]:
    """A log of 50 events a user, a second apart."""
    events = list(islice(workload.events(10_000, users=count // 50), count))
    for second, event in enumerate(events):
        event.timestamp = FIRST_TIME + second
    return random.Random(workload.SEED).sample(events, count) if shuffled else events


def queries(count: int, part: str = "train") -> list[Label]:
    """A bank's customers' queries, under 77 labels. Past the real ones they repeat, numbered."""
    lines = (workload.DATA / "text" / "banking77" / f"{part}.jsonl").read_bytes().splitlines()
    random.Random(workload.SEED).shuffle(lines)
    rows = enumerate(islice(cycle(map(msgspec.json.decode, lines)), count))
    return [
        Label(str(n), row["label"], row["text"] + (f" {n}" if n >= len(lines) else ""))
        for n, row in rows
    ]


def emails(count: int, words: int) -> list[Message]:
    """Unseen queries, joined into messages of this many words."""
    pool = cycle(word for query in queries(3000, "test") for word in query.text.split())
    return [Message(str(n), " ".join(islice(pool, words))) for n in range(count)]


def write(path: Path, records: Iterable[InputRecord]) -> Path:
    """In the format that the suffix names. A table has a column for each field in use."""
    if path.suffix in (".jsonl", ".json"):
        encoder = msgspec.json.Encoder()
        encode = encoder.encode_lines if path.suffix == ".jsonl" else encoder.encode
        path.write_bytes(encode(list(records)))
        return path
    rows = msgspec.to_builtins(list(records))
    names = list(dict.fromkeys(name for row in rows for name in row))
    if path.suffix == ".parquet":
        write_table(pyarrow.table({name: [row.get(name) for row in rows] for name in names}), path)
        return path
    flat = (row | {"tags": "|".join(row["tags"])} if "tags" in row else row for row in rows)
    table = [names, *([row.get(name) for name in names] for row in flat)]
    if path.suffix == ".xlsx":
        book = Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in table:
            sheet.append(row)
        book.save(path)
        return path
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "wt", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)
    return path
