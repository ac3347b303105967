"""Avro, Protobuf and JSON Schema records as JSON, by confluent-kafka's deserialisers.

Each record is read with the schema that it was written with, so a topic's schemas may evolve.
The calls block while a schema is fetched. This module needs one of the extras.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext

from palate.inputs.sources import Format
from palate.records import InvalidRecord
from palate_service.errors import Outage, UserError
from palate_service.settings.schema import Servers
from palate_service.stream.records import RawHeaders

TIMEOUT_SECONDS = 3.0
_NO_SUCH_SCHEMA = (40401, 40402, 40403)  # a wrong URL gives a 404 too, but none of these codes
_UNUSED_ID = 2**31 - 1
_KEY_SCHEMA_ID = "__key_schema_id"

_encode = msgspec.json.Encoder(decimal_format="number").encode


class Deserializer:
    def __init__(self, format: Format, servers: Servers) -> None:
        self._format, self._deserialize = format, _deserializer(format, _Registry(servers))

    def value(self, data: bytes, headers: RawHeaders) -> bytes:
        return self._json(data, MessageField.VALUE, headers)

    def key(self, data: bytes, headers: RawHeaders) -> bytes:
        """Keys are often plain text, even where values are not."""
        if data[:1] not in (b"\0", b"\1") and _KEY_SCHEMA_ID not in dict(headers):
            return data
        key = self._json(data, MessageField.KEY, headers)
        return msgspec.json.decode(key, type=str).encode() if key.startswith(b'"') else key

    def _json(self, data: bytes, field: MessageField, headers: RawHeaders) -> bytes:
        try:
            return _encode(self._deserialize(data, SerializationContext("", field, [*headers])))
        except (Outage, InvalidRecord):
            raise
        except Exception as error:  # Each library has its own, for each kind of damage.
            reason = f"the {field.value} cannot be read as {self._format}: {error!r:.300}"
            raise InvalidRecord(reason, "not_json") from None


def _deserializer(format: Format, registry: SchemaRegistryClient) -> Any:
    # A schema's id is enough to find it, however its subject is named.
    conf = {"subject.name.strategy": lambda context, name: None}
    if format == "avro":
        from confluent_kafka.schema_registry.avro import AvroDeserializer

        return AvroDeserializer(registry, conf=conf)
    if format == "json-schema":
        from confluent_kafka.schema_registry.json_schema import JSONDeserializer

        return JSONDeserializer(None, None, registry, conf, json_decode=msgspec.json.decode)
    from palate_service.stream.protobuf import AnyMessageDeserializer

    return AnyMessageDeserializer(registry, conf)


class _Registry(SchemaRegistryClient):
    """Tells a registry that fails, which is waited for, from a record that names no schema."""

    def __init__(self, servers: Servers) -> None:
        self._url, user = servers.schema_registry_url, servers.schema_registry_username
        options = {
            "url": self._url,
            "basic.auth.user.info": user and f"{user}:{servers.schema_registry_password or ''}",
            "ssl.ca.location": servers.schema_registry_ca_file,
            "timeout": TIMEOUT_SECONDS,
            "max.retries": 0,
        }
        try:
            super().__init__({name: x for name, x in options.items() if x is not None})
        except (OSError, ValueError) as error:
            problem = f"Bad schema_registry_url or schema_registry_ca_file: {error}"
            raise UserError(problem) from None

    def get_schema(self, *arguments: Any, **options: Any) -> Any:
        with self._asking():
            return super().get_schema(*arguments, **options)

    def get_schema_by_guid(self, *arguments: Any, **options: Any) -> Any:
        with self._asking():
            try:
                return super().get_schema_by_guid(*arguments, **options)
            except SchemaRegistryError as error:
                # A registry with no GUIDs answers as a wrong URL does. Its answer for an id tells.
                if error.http_status_code == 404 and error.error_code not in _NO_SUCH_SCHEMA:
                    super().get_schema(_UNUSED_ID)
                raise

    def get_version(self, *arguments: Any, **options: Any) -> Any:
        with self._asking():
            return super().get_version(*arguments, **options)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            failure = "cannot be reached, or is not a registry"
            if isinstance(error, SchemaRegistryError):
                if error.error_code in _NO_SUCH_SCHEMA:
                    raise InvalidRecord(f"the registry has no such schema: {error}") from None
                failure = f"answers with status {error.http_status_code}"
            raise Outage(
                f"The Schema Registry at {self._url} {failure}. "
                "Start it, or check the schema_registry settings."
            ) from error
