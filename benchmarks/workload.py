"""The seeded workload that the speed benchmarks share.

Items are Debian's package descriptions. Their popularity follows Zipf's law, and events go round
the users in turn, so that no two events close together can share a list.
"""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from palate.recommend.catalog import text_of
from palate.records import Event, Item

DATA = Path(os.environ.get("PALATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
USERS = 20_000
HISTORY = 20
EVENT_SHARES = {"read": 0.8, "rate": 0.15, "delete": 0.05}
SEED = 7


@cache
def _debian() -> list[Item]:
    path = DATA / "recs" / "debian" / "items.jsonl"
    if not path.is_file():
        raise SystemExit(f"{path} is missing: set PALATE_DATA to the folder of public data sets")
    return msgspec.json.Decoder(Item).decode_lines(path.read_bytes())


def items(count: int, words: int | None = None) -> Iterator[Item]:
    """A sample of the real items, or synthetic ones if 64,000 are too few or `words` is given.

    The ids are "0", "1" and so on. The real catalog has 63,905 items; ask for 64,000 to get it.
    """
    if words is not None or count > 64_000:
        yield from _synthetic(count, words)
        return
    real = _debian()
    for number, place in enumerate(np.random.default_rng(SEED).permutation(len(real))[:count]):
        yield msgspec.structs.replace(real[place], item_id=str(number), links=None)


def _synthetic(count: int, words: int | None) -> Iterator[Item]:
    """Words drawn one by one at their real frequencies, in texts of real lengths by default."""
    random = np.random.default_rng(SEED)
    spellings: dict[str, str] = {}
    texts = [
        [spellings.setdefault(word, word) for word in re.findall(r"\w+", text_of(item))]
        for item in _debian()
    ]
    pool = np.array([word for text in texts for word in text], object)
    lengths = random.choice([words] if words else [len(text) for text in texts], count)
    for number, length in enumerate(lengths):
        drawn = pool[random.integers(len(pool), size=length)].tolist()
        yield Item(str(number), title=" ".join(drawn[:6]), text=" ".join(drawn[6:]))


def events(item_count: int, users: int = USERS) -> Iterator[Event]:
    """Endless rounds of one event per user. The first HISTORY rounds are the users' history."""
    random = np.random.default_rng(SEED + 1)
    by_popularity = random.permutation(item_count)
    popularity = 1 / np.arange(1, item_count + 1)
    popularity /= popularity.sum()
    while True:
        chosen = random.choice(by_popularity, users, p=popularity).tolist()
        kinds = random.choice(list(EVENT_SHARES), users, p=list(EVENT_SHARES.values())).tolist()
        ratings = random.integers(1, 6, users).tolist()
        for user, (item, kind, rating) in enumerate(zip(chosen, kinds, ratings, strict=True)):
            yield Event(f"u{user}", kind, str(item), rating=rating if kind == "rate" else None)
