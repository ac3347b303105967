"""`palate dead-letters`."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from palate.times import iso_time
from palate_service.cli.common import (
    AsJson,
    adopt_workers_rules,
    plain,
    print_json,
    print_table,
    with_client,
)
from palate_service.cli.streaming import text_of
from palate_service.errors import UserError

if TYPE_CHECKING:
    from palate_service.client import Client
    from palate_service.client.resending import DeadLetter

Topic = Annotated[str, typer.Option(help="Only those from this topic, such as events.")]
Reason = Annotated[str, typer.Option(help="Only those whose reason holds this text.")]
SHOWN_CHARACTERS = 80

commands = typer.Typer(
    name="dead-letters", help="See the records that were refused.", no_args_is_help=True
)


@commands.command("list")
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


@commands.command()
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
        print(plain(f"Skipped {count:,}: {why}"))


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
    texts = {"key": text_of(letter.key), "value": text_of(letter.value)}
    return msgspec.structs.asdict(letter) | texts | {"time": iso_time(letter.time / 1000)}


def _row(letter: "DeadLetter") -> tuple[object, ...]:
    value = text_of(letter.value and letter.value[:SHOWN_CHARACTERS])
    return letter.number, iso_time(letter.time / 1000), letter.topic, letter.reason, value
