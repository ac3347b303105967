"""Commands that write to and read from the topics: `send`, `tail` and `dead-letters`."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import msgspec
import orjson
import typer

from palate.inputs.decoding import RecordDecoder
from palate.records import InvalidRecord
from palate.times import iso_time
from palate_service.cli.common import (
    AsJson,
    adopt_workers_rules,
    escaped,
    print_json,
    print_table,
    print_utf8,
    with_client,
)
from palate_service.errors import UserError

if TYPE_CHECKING:
    from palate_service.client import Client
    from palate_service.client.resending import DeadLetter
    from palate_service.stream.records import Incoming

Topic = Annotated[str, typer.Option(help="Only those from this topic, such as events.")]
Reason = Annotated[str, typer.Option(help="Only those whose reason holds this text.")]
SHOWN_CHARACTERS = 80

commands = typer.Typer()
dead_letter_commands = typer.Typer(
    name="dead-letters", help="See the records that were refused.", no_args_is_help=True
)
commands.add_typer(dead_letter_commands)


@commands.command()
def send(
    context: typer.Context,
    user_id: Annotated[str, typer.Argument(metavar="USER", help="Who did it.")],
    kind: Annotated[
        str, typer.Argument(metavar="TYPE", help="Such as read, rate, purchase, merge or forget.")
    ],
    item_id: Annotated[str | None, typer.Argument(metavar="[ITEM]", help="To what.")] = None,
    rating: Annotated[float | None, typer.Option(help="For a `rate` event.")] = None,
    dwell_seconds: Annotated[float | None, typer.Option(help="For a `read` event.")] = None,
    value: Annotated[float | None, typer.Option(help="The revenue of a `purchase`.")] = None,
    basket_id: Annotated[str | None, typer.Option(help="Joins the lines of an order.")] = None,
    from_user_id: Annotated[str | None, typer.Option(help="The old id, for a `merge`.")] = None,
    item_ids: Annotated[
        list[str] | None, typer.Option("--shown", help="An `impression`'s next item; repeat it.")
    ] = None,
    list_id: Annotated[str | None, typer.Option(help="Of the list that led to it.")] = None,
    sandbox: Annotated[bool, typer.Option("--sandbox", help="Teach and report nothing.")] = False,
    event_id: Annotated[str | None, typer.Option(help="Makes it safe to repeat.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send one event."""
    settings = adopt_workers_rules(context)
    given = {
        "user_id": user_id,
        "type": kind,
        "item_id": item_id,
        "rating": rating,
        "dwell_seconds": dwell_seconds,
        "value": value,
        "basket_id": basket_id,
        "from_user_id": from_user_id,
        "item_ids": item_ids or None,
        "list_id": list_id,
        "sandbox": sandbox,
        "event_id": event_id,
    }
    try:
        event = RecordDecoder(settings.limits).event(orjson.dumps(given))
        settings.betas.beta(event)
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
        known = [plan.name for plan in client.topics.plans]
        name = own if own in known or topic.startswith("recommendations.") else topic
        async for record in last_records(client.cluster, name, lines, follow):
            (_print_as_json if as_json else _print_as_text)(record)

    with_client(context, show)


@dead_letter_commands.command("list")
def list_letters(
    context: typer.Context,
    topic: Topic = "",
    reason: Reason = "",
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List dead letters, with the reason for each."""
    from palate_service.client.resending import dead_letters

    newest: deque[DeadLetter] = deque(maxlen=limit)

    async def collect(client: "Client") -> None:
        async for letter in dead_letters(client, _matching(client, topic, reason, [])):
            newest.append(letter)

    with_client(context, collect)
    if as_json:
        print_json([_readable(letter) for letter in newest])
    elif newest:
        print_table(["#", "Time", "Topic", "Reason", "Value"], map(_row, newest))
    else:
        print("No dead letters.")


@dead_letter_commands.command()
def resend(
    context: typer.Context,
    numbers: Annotated[list[int] | None, typer.Argument(help="Which; all if none.")] = None,
    topic: Topic = "",
    reason: Reason = "",
    as_json: AsJson = False,
) -> None:
    """Send again, once, the dead letters that the workers now accept."""
    from palate_service.client.resending import Resender

    adopt_workers_rules(context)
    resent = with_client(
        context,
        lambda client: Resender(client).run(_matching(client, topic, reason, numbers or [])),
    )
    if numbers and not (resent.sent or resent.skipped):
        raise UserError("There is no such dead letter. `palate dead-letters list` numbers them.")
    if as_json:
        print_json({"sent": resent.sent, "skipped": dict(resent.skipped)})
        return
    print(f"Sent {resent.sent:,} again.")
    for why, count in resent.skipped.most_common(20):
        print(escaped(f"Skipped {count:,}: {why}"))


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="backslashreplace")


def _print_as_text(record: "Incoming") -> None:
    value = "null" if record.value is None else _text(record.value)
    print_utf8(f"{escaped(_text(record.key) or '-')}\t{escaped(value)}".encode())


def _print_as_json(record: "Incoming") -> None:
    value = _json_or_text(record.value or b"null")
    headers = {name: _text(data) for name, data in record.headers}
    place = {"partition": record.partition, "offset": record.offset}
    print_json(place | {"key": _text(record.key), "value": value, "headers": headers})


def _json_or_text(data: bytes) -> object:
    try:
        orjson.loads(data)
    except orjson.JSONDecodeError:
        return _text(data)
    # The original text, on one line: orjson would round an integer of more than 64 bits.
    return orjson.Fragment(data.translate(None, b"\r\n"))


def _matching(
    client: "Client", topic: str, reason: str, numbers: list[int]
) -> Callable[["DeadLetter"], bool]:
    names = (topic, f"{client.settings.prefix}.{topic}")
    return lambda letter: (
        (not topic or letter.topic in names)
        and reason in letter.reason
        and (not numbers or letter.number in numbers)
    )


def _readable(letter: "DeadLetter") -> dict[str, object]:
    texts = {"key": _text(letter.key), "value": _text(letter.value)}
    return msgspec.structs.asdict(letter) | texts | {"time": iso_time(letter.time / 1000)}


def _row(letter: "DeadLetter") -> tuple[object, ...]:
    value = _text(letter.value and letter.value[:SHOWN_CHARACTERS])
    return letter.number, iso_time(letter.time / 1000), letter.topic, letter.reason, value
