"""Seeded records of any size, and the files that hold them."""

import csv
import gzip
import random
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

import msgspec
import pyarrow
from msgspec.structs import replace
from openpyxl import Workbook
from pyarrow.parquet import write_table

from benchmarks import workload
from palate.records import Event, InputRecord, Item, Label, Message

FIRST_TIME = 1_700_000_000
TAGS = 20


def tagged_items(count: int) -> Iterator[Item]:
    """Each has one of TAGS tags, so that a filter's share of the catalog is known."""
    for number, item in enumerate(workload.items(count)):
        yield replace(item, tags=[f"shelf{number % TAGS}"])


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
