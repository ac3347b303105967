"""Sources that real serialisers wrote through a real registry."""

import json
import os
import shutil
import signal
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    record_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, json_format, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from palate.inputs.decoding import Limits, RecordDecoder
from palate.inputs.sources import Source
from palate.records import InvalidRecord, Item
from palate_service.client.sources import SourceReader
from palate_service.errors import Outage, UserError
from palate_service.settings.schema import Servers
from tests.faults.faults import complaint
from tests.harness.deployment import eventually
from tests.harness.schema_registry import Apicurio

BY_RECORD = {"subject.name.strategy": record_subject_name_strategy}
PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
MICROS = {"type": "long", "logicalType": "timestamp-micros"}
MARCH = datetime(2024, 3, 1, tzinfo=UTC)

COMMON = """name: "common.proto" package: "shop" syntax: "proto3"
dependency: ["google/protobuf/timestamp.proto", "confluent/meta.proto"]
message_type { name: "User" field { name: "id" number: 1 type: TYPE_INT64 } }"""
CLICKS = """name: "clicks.proto" package: "shop" syntax: "proto3"
dependency: ["common.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"]
enum_type { name: "Action" value: [{ name: "VIEWED" number: 0 }, { name: "BOUGHT" number: 1 }] }
message_type {
  name: "Product"
  field { name: "item_id" number: 1 type: TYPE_STRING }
  field { name: "title" number: 2 type: TYPE_STRING }
  field { name: "available" number: 3 type: TYPE_BOOL }
  field { name: "expires_at" number: 4 type: TYPE_INT64 }
  field { name: "stock" number: 5 type: TYPE_INT64 }
  field { name: "tags" number: 6 type: TYPE_STRING label: LABEL_REPEATED }
  field { name: "attributes" number: 7 type_name: "AttributesEntry" label: LABEL_REPEATED }
  nested_type {
    name: "AttributesEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type: TYPE_FLOAT }
  }
}
message_type {
  name: "Click"
  field { name: "user" number: 1 type_name: ".shop.User" }
  field { name: "item_id" number: 2 type: TYPE_STRING }
  field { name: "type" number: 3 type_name: ".shop.Action" }
  field { name: "timestamp" number: 4 type_name: ".google.protobuf.Timestamp" }
  field { name: "dwell_seconds" number: 5 type: TYPE_DOUBLE }
  field { name: "event_id" number: 6 type: TYPE_STRING }
  field { name: "value" number: 7 type_name: ".google.protobuf.Int64Value" }
}"""

SOURCES = """
ranking = "content"

[[sources]]
topic = "{products}"
kind = "items"
format = "avro"
debezium = true
fields = {{ item_id = "sku", title = "name", "attributes.price" = "price" }}

[[sources]]
topic = "{clicks}"
format = "protobuf"
fields = {{ user_id = "user.id" }}
types = {{ VIEWED = "view", BOUGHT = "{bought}" }}

[[sources]]
topic = "{reports}"
kind = "labels"
format = "json-schema"

[[sources]]
topic = "{inbox}"
kind = "messages"
format = "avro"
"""


class Writers:
    """Each method gives the bytes that a company's producer would send."""

    def __init__(self, url):
        self._client = SchemaRegistryClient({"url": url})
        self._pool = descriptor_pool.Default()
        for text in (COMMON, CLICKS):
            self._pool.Add(text_format.Parse(text, FileDescriptorProto()))

    def avro(self, schema, value):
        return self._written(
            AvroSerializer(self._client, json.dumps(schema), conf=BY_RECORD), value
        )

    def json(self, value):
        schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Report"}
        schema |= {"type": "object", "properties": {"label": {"enum": ["spam", "ham"]}}}
        conf = BY_RECORD | {"validate": False}
        return self._written(JSONSerializer(json.dumps(schema), self._client, conf=conf), value)

    def protobuf(self, name, value):
        kind = message_factory.GetMessageClass(self._pool.FindMessageTypeByName(f"shop.{name}"))
        message = json_format.ParseDict(value, kind())
        return self._written(ProtobufSerializer(kind, self._client, BY_RECORD), message)

    def _written(self, serialize, value):
        return serialize(value, SerializationContext("topic", MessageField.VALUE))


def record(name, /, **types):
    fields = [{"name": field, "type": type} for field, type in types.items()]
    return {"type": "record", "name": name, "fields": fields}


@pytest.fixture(scope="module")
def registry(kafka_installed, tmp_path_factory):
    if not shutil.which("mvn") and os.environ.get("CI") != "true":
        pytest.skip("Maven is needed to download the registry")
    with Apicurio(tmp_path_factory.mktemp("registry")) as server:
        yield server


@pytest.fixture(scope="module")
def write(registry):
    return Writers(registry.url)


def reader(url, format, **settings):
    source = Source(topic="t", format=format, **settings)
    return SourceReader(source, Servers(schema_registry_url=url), RecordDecoder(Limits()))


def test_protobuf_keeps_numbers_and_false_and_drops_what_was_never_set(registry, write):
    products = reader(registry.url, "protobuf", kind="items", fields={"attributes.stock": "stock"})
    product = {"item_id": "mug", "stock": 12, "tags": ["a"], "attributes": {"price": 19.99}}
    assert products.changes(None, write.protobuf("Product", product)) == [
        ("mug", Item("mug", tags=["a"], available=False, attributes={"price": 19.99, "stock": 12}))
    ]
    clicks = reader(registry.url, "protobuf", fields={"user_id": "user.id"})
    click = {"item_id": "mug", "value": 0, "timestamp": "2024-03-01T00:00:00Z"}
    translated = clicks.translate(write.protobuf("Click", click | {"user": {"id": 2**62 + 1}}))
    assert json.loads(translated) == click | {"user_id": 2**62 + 1, "type": "VIEWED"}


def test_a_missing_extra_is_named(registry, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka.schema_registry.avro", None)
    with pytest.raises(UserError, match=r"pip install '\.\[avro\]'"):
        reader(registry.url, "avro")


def test_a_schemas_id_may_be_in_a_header(registry, write):
    framed = write.avro(record("Mail", text="string"), {"text": "Hello there"})
    headers = [("__value_schema_id", framed[:5])]
    messages = reader(registry.url, "avro", kind="messages")
    assert messages.translate(framed[5:], headers) == messages.translate(framed) is not None


@pytest.mark.parametrize("format", ["avro", "protobuf", "json-schema"])
def test_a_bad_record_is_refused_but_a_wrong_url_is_waited_for(registry, write, format):
    written = {
        "avro": write.avro(record("Mail", text="string"), {"text": "Hello"}),
        "protobuf": write.protobuf("Click", {"item_id": "mug"}),
        "json-schema": write.json({"text": "Hello"}),
    }
    own, messages = written.pop(format), reader(registry.url, format, kind="messages")
    for bad in (b"", b'{"text": "plain"}', own[:-1], b"\0\0\1\0\0\0\0", *written.values()):
        with pytest.raises(InvalidRecord):
            messages.translate(bad)
    by_guid = b"\1" + bytes(20)  # which this registry has no route for
    with pytest.raises(InvalidRecord, match="no such schema"):
        messages.translate(by_guid)
    for value in (own, by_guid):
        with pytest.raises(Outage, match="Schema Registry at"):
            reader(f"{registry.url}/wrong", format).translate(value)


def test_a_companys_topics_feed_everything_across_an_outage(deployment, registry, write):
    def configure(bought):
        (deployment.folder / "palate.toml").write_text(SOURCES.format(**topics, bought=bought))

    def change(op, before, after, **columns):
        row = record("Row", sku="string", name="string", **columns)
        envelope = record("Envelope", op="string", before=["null", row], after=["null", "Row"])
        return None, write.avro(envelope, {"op": op, "before": before, "after": after})

    def click(user, type):
        return None, write.protobuf("Click", {"user": {"id": user}, "item_id": "mug", "type": type})

    def report(number, label, text, **more):
        return None, write.json({"message_id": number, "label": label, "text": text} | more)

    def send(name, *pairs):
        deployment.send_raw(topics[name], pairs)

    topics = {name: deployment.topic(name) for name in ("products", "clicks", "reports", "inbox")}
    for topic in topics.values():
        deployment.create_topic(topic, 1)
    configure(bought="unheard-of")
    deployment.settings["schema_registry_url"] = registry.url
    worker = deployment.start_worker()

    rows = [{"sku": sku, "name": f"Enamel {sku}"} for sku in ("mug", "cup", "jug", "pot")]
    rows.append({"sku": "saw", "name": "Steel saw"})
    send("products", *(change("r", None, row) for row in rows), change("d", rows[2], None))
    send("products", (write.avro(record("Key", sku="string"), {"sku": "pot"}), None))
    send("reports", report(1, "spam", "Free prize"), report(2, "ham", "Lunch at noon"))
    send("reports", report(3, "maybe", "Not in the schema"), report(4, "ham", "Hi", user_id="eve"))
    deployment.send("events", [{"user_id": "eve", "type": "forget"}])
    deployment.settle()

    # The table gains columns while the registry is frozen, so their schema cannot be fetched.
    cup = rows[1] | {"price": Decimal("4.50"), "published_at": MARCH}
    evolved = change("u", None, cup, price=PRICE, published_at=MICROS)
    clicks = click(1, "VIEWED"), click(2, "BOUGHT")
    mail = None, write.avro(record("Mail", text="string"), {"text": "A free prize"})
    os.kill(registry.pid, signal.SIGSTOP)
    try:
        send("products", evolved)
        send("inbox", mail)
        complaint(worker, "The Schema Registry at")
        assert worker.request("/v1/classify", {"text": "Free prize"})[0] == 200
    finally:
        os.kill(registry.pid, signal.SIGCONT)
    send("clicks", *clicks)
    # Eve's label reaches the source late, with the time at which she gave it.
    producer = deployment.producer()
    producer.produce(topics["reports"], report(5, "ham", "Bye", user_id="eve")[1], timestamp=1000)
    producer.flush()
    deployment.settle()

    items = deployment.latest("items")
    assert {sku for sku in items if items[sku]} == {"mug", "cup", "saw"}
    assert (items["cup"]["attributes"], items["cup"]["published_at"]) == (
        {"price": 4.5},
        MARCH.timestamp(),
    )
    assert [key for key, x in deployment.latest("labels").items() if x] == [
        "default:1",
        "default:2",
    ]
    assert [tag["label"] for tag in deployment.tags()] == ["spam"]
    assert deployment.lists()["1"]["items"][0]["item_id"] == "cup"
    reasons = {letter["topic"]: letter["reason"] for letter in deployment.dead_letters()}
    assert reasons.keys() == {topics["reports"], topics["clicks"]}
    assert "'maybe' is not one of" in reasons[topics["reports"]]

    configure(bought="purchase")
    assert json.loads(deployment.run("dead-letters", "resend", "--json").stdout)["sent"] == 1
    eventually(lambda: "2" in deployment.lists())
    assert not worker.has_crashed
