"""Route each tag to one of two topics: junk if it is surely spam, and otherwise the inbox."""

import json
import os
from concurrent.futures import wait
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaError, Message, Producer
from confluent_kafka.admin import AdminClient, NewTopic

KAFKA = {"bootstrap.servers": os.environ.get("PALATE_KAFKA_URL", "localhost:9092")}
PREFIX = os.environ.get("PALATE_PREFIX", "palate")
JUNK, INBOX = f"{PREFIX}.mail.junk", f"{PREFIX}.mail.inbox"


def check(error: KafkaError | None, record: Message) -> None:
    if error:
        raise SystemExit(f"Kafka did not take a record for {record.topic()}: {error}")


admin = AdminClient(KAFKA)
wait(admin.create_topics([NewTopic(JUNK, 1), NewTopic(INBOX, 1)]).values())  # they may exist

producer = Producer(KAFKA | {"enable.idempotence": True})
group = {"group.id": f"{PREFIX}.spam-router", "auto.offset.reset": "earliest"}
consumer = Consumer(KAFKA | group | {"enable.auto.offset.store": False})
with closing(consumer), suppress(KeyboardInterrupt):
    consumer.subscribe([f"{PREFIX}.tags"])
    while True:
        records = [record for record in consumer.consume(1000, 0.2) if not record.error()]
        for record in records:
            tag = json.loads(record.value())
            topic = JUNK if tag["label"] == "spam" and tag["sure"] else INBOX
            producer.produce(topic, record.value(), record.key(), on_delivery=check)
            print(json.dumps({tag["message_id"]: topic}), flush=True)
        producer.flush()
        # Only now: a crash may then route a message twice, but cannot drop one.
        for record in records:
            consumer.store_offsets(record)
