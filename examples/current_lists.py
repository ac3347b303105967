"""Keep each user's current list in a dictionary, and print it whenever it changes."""

import json
import os
from contextlib import closing, suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

KAFKA = os.environ.get("PALATE_KAFKA_URL", "localhost:9092")
TOPIC = os.environ.get("PALATE_PREFIX", "palate") + ".recommendations"

lists: dict[str, list[str]] = {}
versions: dict[str, int] = {}  # kept for erased users too, so that no late list revives them

# The dictionary starts empty, so every run reads the whole topic and commits nothing.
config = {"bootstrap.servers": KAFKA, "group.id": "unused", "enable.auto.commit": False}
with closing(Consumer(config)) as consumer, suppress(KeyboardInterrupt):
    partitions = consumer.list_topics(TOPIC, timeout=10).topics[TOPIC].partitions
    if not partitions:
        raise SystemExit(f"There is no topic {TOPIC}. Start Palate first.")
    consumer.assign([TopicPartition(TOPIC, number, OFFSET_BEGINNING) for number in partitions])
    while True:
        record = consumer.poll(0.2)
        if record is None or record.error():  # the client logs errors, and retries
            continue
        user_id, version = record.key().decode(), int(dict(record.headers())["version"])
        if version < versions.get(user_id, 0):  # from a worker that froze and woke
            continue
        versions[user_id] = version
        if record.value() is None:
            lists.pop(user_id, None)
        else:
            lists[user_id] = [place["item_id"] for place in json.loads(record.value())["items"]]
        print(json.dumps({user_id: lists.get(user_id)}), flush=True)
