"""The script that one would write to import a file: the csv module and confluent-kafka.

It checks nothing, cannot resume and sorts a log in memory.
Usage: BROKERS TOPIC KEY_FIELD FILE
"""

import csv
import json
import sys
from pathlib import Path

from confluent_kafka import Producer


def main(brokers: str, topic: str, key_field: str, path: str) -> None:
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    with Path(path).open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file) if path.endswith(".csv") else map(json.loads, file)
        records = map(_typed, rows) if path.endswith(".csv") else rows
        if topic.endswith("events"):
            records = sorted(records, key=lambda event: event["timestamp"])
        for record in records:
            while len(producer) > 50_000:
                producer.poll(0.01)
            producer.produce(topic, json.dumps(record), record[key_field])
    sys.exit(producer.flush(120) > 0)


def _typed(row: dict[str, str]) -> dict[str, object]:
    return {name: _CONVERTERS.get(name, str)(cell) for name, cell in row.items() if cell}


_CONVERTERS = {"rating": float, "timestamp": float, "tags": lambda cell: cell.split("|")}

if __name__ == "__main__":
    main(*sys.argv[1:])
