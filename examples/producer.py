"""Send Palate three items, two events and a message."""

import json
import os

from confluent_kafka import KafkaError, Message, Producer

KAFKA = os.environ.get("PALATE_KAFKA_URL", "localhost:9092")
PREFIX = os.environ.get("PALATE_PREFIX", "palate")

# Idempotence keeps a retry from repeating an event or changing the order.
producer = Producer(
    {"bootstrap.servers": KAFKA, "enable.idempotence": True, "delivery.timeout.ms": 10_000}
)


def check(error: KafkaError | None, record: Message) -> None:
    if error:
        raise SystemExit(f"Kafka at {KAFKA} did not take a record for {record.topic()}: {error}")


def send(topic: str, key: str, **record: object) -> None:
    producer.produce(f"{PREFIX}.{topic}", json.dumps(record), key, on_delivery=check)


for item_id, title in [("tea", "Green tea"), ("pot", "Iron tea pot"), ("pan", "Iron pan")]:
    send("items", item_id, item_id=item_id, title=title, tags=["kitchen"])

# Keyed by user, so that each user's events keep their order.
send("events", "ann", user_id="ann", type="read", item_id="tea", event_id="visit-1")
send("events", "ann", user_id="ann", type="rate", item_id="tea", rating=5, event_id="visit-2")

send("messages", "mail-1", message_id="mail-1", text="You won a free prize! Call now to claim")

producer.flush()
print("Kafka has all six records.")
