"""Commands that write to and read from the topics."""

from typing import TYPE_CHECKING, Annotated

import orjson
import typer

from palate.decoding import RecordDecoder
from palate.records import InvalidRecord
from palate_service.cli.common import (
    AsJson,
    adopt_workers_rules,
    plain,
    print_json,
    print_utf8,
    with_client,
)
from palate_service.errors import UserError

if TYPE_CHECKING:
    from palate_service.client import Client
    from palate_service.stream.records import Incoming

commands = typer.Typer()


@commands.command()
def send(
    context: typer.Context,
    user_id: Annotated[str, typer.Argument(metavar="USER", help="Who did it.")],
    kind: Annotated[
        str, typer.Argument(metavar="TYPE", help="read, delete, rate, refresh, forget or your own.")
    ],
    item_id: Annotated[str | None, typer.Argument(metavar="[ITEM]", help="To what.")] = None,
    rating: Annotated[float | None, typer.Option(help="For a `rate` event.")] = None,
    dwell_seconds: Annotated[float | None, typer.Option(help="For a `read` event.")] = None,
    event_id: Annotated[str | None, typer.Option(help="Makes it safe to repeat.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send one event."""
    settings = adopt_workers_rules(context)
    given = {"user_id": user_id, "type": kind, "item_id": item_id, "rating": rating}
    given |= {"dwell_seconds": dwell_seconds, "event_id": event_id}
    try:
        event = RecordDecoder(settings.limits).event(orjson.dumps(given))
        settings.weighing.beta(event)
    except (InvalidRecord, orjson.JSONEncodeError) as error:
        raise UserError(f"Bad event: {error}") from None
    with_client(
        context, lambda client: client.inputs.send(client.topics.events, [(user_id, event)])
    )
    if as_json:
        print_json(event)
    else:
        print("Sent.")


@commands.command()
def tail(
    context: typer.Context,
    topic: Annotated[str, typer.Argument(help="Such as recommendations or tags, or a full name.")],
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="Last records to show.")] = 10,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep showing new ones.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a topic's last records."""
    from palate_service.stream.tailing import last_records

    async def show(client: "Client") -> None:
        own = f"{client.settings.prefix}.{topic}"
        name = (
            own if own in (*(p.name for p in client.topics.plans), client.topics.review) else topic
        )
        async for record in last_records(client.cluster, name, lines, follow):
            (_print_as_json if as_json else _print_as_text)(record)

    with_client(context, show)


def text_of(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="backslashreplace")


def _print_as_text(record: "Incoming") -> None:
    value = "null" if record.value is None else text_of(record.value)
    print_utf8(f"{plain(text_of(record.key) or '-')}\t{plain(value)}".encode())


def _print_as_json(record: "Incoming") -> None:
    value = _json_or_text(record.value or b"null")
    headers = {name: text_of(data) for name, data in record.headers}
    place = {"partition": record.partition, "offset": record.offset}
    print_json(place | {"key": text_of(record.key), "value": value, "headers": headers})


def _json_or_text(data: bytes) -> object:
    try:
        orjson.loads(data)
    except orjson.JSONDecodeError:
        return text_of(data)
    # The original text, on one line: orjson would round an integer of more than 64 bits.
    return orjson.Fragment(data.translate(None, b"\r\n"))
