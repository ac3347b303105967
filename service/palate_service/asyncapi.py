"""The topics' AsyncAPI document, written from the record types.

`python -m palate_service.asyncapi > docs/asyncapi.json` refreshes the committed copy.
"""

import re
from inspect import getdoc
from typing import Any, Literal, NamedTuple

import msgspec
import orjson

from palate.records import Event, Item, Label, Message, Recommendations, Review, Tag
from palate_service.topics import VERSION
from palate_service.topics.dead_letters import CUT, FIRST_WRITTEN

Json = dict[str, Any]
CONTRACT_VERSION = "1"


class Channel(NamedTuple):
    name: str
    action: Literal["receive", "send"]  # what Palate does
    record: type | None  # None for any bytes
    key: str
    null: str | None = None  # what a null value means; only compacted topics have one
    headers: tuple[tuple[str, str], ...] = ()
    address: str | None = None  # after the prefix, if it is not the name


LISTS = Channel(
    "recommendations",
    "send",
    Recommendations,
    "The user's id",
    "The user is erased",
    headers=((VERSION, "The list's version in decimal digits, on nulls too"),),
)
CHANNELS = (
    Channel("items", "receive", Item, "The item's id", "Erases the item"),
    Channel("events", "receive", Event, "The user's id, which keeps their events in order"),
    Channel("labels", "receive", Label, "MODEL:MESSAGE_ID", "Unlearns the label"),
    Channel("messages", "receive", Message, "Any, or none"),
    LISTS,
    LISTS._replace(
        name="scenario-lists",
        null="The user is erased, or the scenario is no longer published",
        address="recommendations.{scenario}",
    ),
    Channel("tags", "send", Tag, "The message's key"),
    Channel("review", "send", Review, "MODEL:MESSAGE_ID"),
    Channel(
        "dead-letters",
        "send",
        None,
        "The refused record's key",
        headers=(
            ("topic", "The topic that held the record"),
            ("partition", "Its partition"),
            ("offset", "Its offset"),
            ("reason", "Why it was refused"),
            (FIRST_WRITTEN, "When Kafka first took it, in epoch milliseconds"),
            (CUT, "Its size in bytes, if it had to be cut to fit"),
        ),
    ),
)


def asyncapi_document() -> Json:
    records = [channel.record for channel in CHANNELS if channel.record]
    _, schemas = msgspec.json.schema_components(records, ref_template="#/components/schemas/{name}")
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Palate",
            "version": CONTRACT_VERSION,
            "description": "Events in, lists out. Messages in, tags out.",
        },
        "defaultContentType": "application/json",
        "servers": {"kafka": {"host": "localhost:9092", "protocol": "kafka"}},
        "channels": {channel.name: _channel(channel) for channel in CHANNELS},
        "operations": {
            f"{action}-{name}": {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
            for name, action, *_ in CHANNELS
        },
        "components": {
            "parameters": {
                "prefix": {"description": "The `prefix` setting", "default": "palate"},
                "scenario": {"description": "The name of a published scenario"},
            },
            "schemas": schemas,
        },
    }


def _channel(channel: Channel) -> Json:
    cleanup = {"cleanup.policy": ["compact" if channel.null else "delete"]}
    address = f"{{prefix}}.{channel.address or channel.name}"
    names = re.findall(r"{(\w+)}", address)
    return {
        "address": address,
        "parameters": {name: {"$ref": f"#/components/parameters/{name}"} for name in names},
        "messages": {"record": _message(channel)},
        "bindings": {"kafka": {"topicConfiguration": cleanup}},
    }


def _message(channel: Channel) -> Json:
    message: Json = {"bindings": {"kafka": {"key": _text(channel.key)}}}
    if channel.headers:
        properties = {name: _text(meaning) for name, meaning in channel.headers}
        required = [name for name in properties if name != CUT]
        message["headers"] = {"type": "object", "properties": properties, "required": required}
    if channel.record is None:
        summary = "A refused record, as it came."
        return {"summary": summary, "contentType": "application/octet-stream"} | message
    payload: Json = {"$ref": f"#/components/schemas/{channel.record.__name__}"}
    if channel.null:
        payload = {"oneOf": [payload, {"type": "null", "description": channel.null}]}
    return {"summary": getdoc(channel.record), "payload": payload} | message


def _text(description: str) -> Json:
    return {"type": "string", "description": description}


if __name__ == "__main__":
    print(orjson.dumps(asyncapi_document(), option=orjson.OPT_INDENT_2).decode())
