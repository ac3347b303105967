"""The script that one would write to import a file: its format's library and confluent-kafka.

It checks nothing, cannot resume and sorts a log in memory.
Usage: BROKERS TOPIC KEY_FIELD FILE
"""

import csv
import json
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from confluent_kafka import Producer


def main(brokers: str, topic: str, key_field: str, path: str) -> None:
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    records = _records(path)
    if topic.endswith("events"):
        records = sorted(records, key=lambda event: event["timestamp"])
    for record in records:
        while len(producer) > 50_000:
            producer.poll(0.01)
        producer.produce(topic, json.dumps(record), record[key_field])
    sys.exit(producer.flush(120) > 0)


def _records(path: str) -> Iterable[dict[str, Any]]:
    suffix = Path(path).suffix
    if suffix == ".parquet":
        from pyarrow.parquet import read_table

        return read_table(path).to_pylist()
    if suffix == ".xlsx":
        from python_calamine import load_workbook

        names, *rows = (
            load_workbook(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
        )
        return (_typed(dict(zip(names, row, strict=True))) for row in rows)
    if suffix == ".json":
        return json.loads(Path(path).read_bytes())
    module = {".gz": "gzip", ".zst": _ZSTD}.get(suffix, "io")
    encoding = "utf-16" if suffix == ".utf16" else "utf-8"
    file = import_module(module).open(path, "rt", newline="", encoding=encoding)
    return map(json.loads, file) if suffix == ".jsonl" else map(_typed, csv.DictReader(file))


def _typed(row: dict[str, str]) -> dict[str, object]:
    return {name: _CONVERTERS.get(name, str)(cell) for name, cell in row.items() if cell}


_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_CONVERTERS = {"rating": float, "timestamp": float, "tags": lambda cell: cell.split("|")}

if __name__ == "__main__":
    main(*sys.argv[1:])
