"""Protobuf messages of any type. confluent-kafka needs a class, so one is made from each schema."""

from base64 import b64decode
from functools import lru_cache
from typing import Any

from confluent_kafka.schema_registry import (
    Schema,
    SchemaRegistryClient,
    dual_schema_id_deserializer,
)
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from palate.records import InvalidRecord

_SERIALIZED = "serialized"  # a compiled file descriptor, and not the text of a .proto file
_WELL_KNOWN = ("google/protobuf/", "google/type/", "confluent/")


class AnyMessageDeserializer:
    def __init__(self, registry: SchemaRegistryClient, conf: dict[str, Any]) -> None:
        self._registry, self._conf = registry, conf
        self._for_type = lru_cache(maxsize=1000)(self._new_deserializer)

    def __call__(self, data: bytes, context: SerializationContext) -> Any:
        named = SchemaId("PROTOBUF")
        dual_schema_id_deserializer(data, context, named)
        deserialize = self._for_type(named.id, named.guid, *named.message_indexes or ())
        return _plain(deserialize(data, context))

    def _new_deserializer(self, id: int | None, guid: object, *indexes: int) -> Any:
        if id is None:
            schema = self._registry.get_schema_by_guid(str(guid), fmt=_SERIALIZED)
        else:
            schema = self._registry.get_schema(id, fmt=_SERIALIZED)
        pool = descriptor_pool.DescriptorPool()
        file = self._add(pool, "(root)", schema)
        names, types = [file.package], file.message_type
        for index in indexes:
            names, types = [*names, types[index].name], types[index].nested_type
        descriptor = pool.FindMessageTypeByName(".".join(filter(None, names)))
        return ProtobufDeserializer(message_factory.GetMessageClass(descriptor), self._conf)

    def _add(self, pool: Any, name: str, schema: Schema | None) -> Any:
        """Add a file after those that it imports. One with no schema is a well-known file."""
        if schema is None:
            compiled = descriptor_pool.Default().FindFileByName(name).serialized_pb
        elif schema.schema_type != "PROTOBUF" or " " in (schema.schema_str or " "):
            raise InvalidRecord("the registry does not give its schema as compiled Protobuf")
        else:
            compiled = b64decode(schema.schema_str or "")
        file = FileDescriptorProto.FromString(compiled)
        file.name = name
        references: dict[Any, Any] = {x.name: x for x in (schema and schema.references) or ()}
        for imported in file.dependency:
            known = None
            if (reference := references.get(imported)) and not imported.startswith(_WELL_KNOWN):
                place = reference.subject, reference.version
                known = self._registry.get_version(*place, deleted=True, fmt=_SERIALIZED).schema
            self._add(pool, imported, known)
        pool.Add(file)
        return file


def _plain(message: Any) -> Any:
    """Unlike Protobuf's own JSON, this keeps 64-bit integers as numbers, and keeps 0 and false.

    An empty string or list is left out, since it is also how a field that was never set reads.
    """
    descriptor = message.DESCRIPTOR
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        return message.value
    if descriptor.file.package == "google.protobuf":  # such as a Timestamp
        return json_format.MessageToDict(message)
    plain = {}
    for field in descriptor.fields:
        value = getattr(message, field.name)
        if field.has_presence and not message.HasField(field.name):
            continue
        if not field.is_repeated:
            if field.has_presence or value != "":
                plain[field.name] = _value(field, value)
        elif value and field.message_type and field.message_type.GetOptions().map_entry:
            inner = field.message_type.fields_by_name["value"]
            plain[field.name] = {str(key): _value(inner, value[key]) for key in value}
        elif value:
            plain[field.name] = [_value(field, each) for each in value]
    return plain


def _value(field: Any, value: Any) -> Any:
    if field.message_type:
        return _plain(value)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    # A 32-bit 19.99 is 19.989999771118164 in 64 bits.
    return float(f"{value:.7g}") if field.type == field.TYPE_FLOAT else value
