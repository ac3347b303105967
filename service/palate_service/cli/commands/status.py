"""Commands that describe a deployment."""

from typing import TYPE_CHECKING, Annotated

import typer

from palate_service.cli.common import (
    AsJson,
    escaped,
    print_json,
    print_table,
    say,
    server_settings,
    settings_of,
    with_client,
)
from palate_service.errors import Outage
from palate_service.settings.flat import SETTINGS
from palate_service.topics import Topics

if TYPE_CHECKING:
    from palate_service.client.status import Status

SHOWN_LABELS = 8

commands = typer.Typer()


@commands.command()
def status(
    context: typer.Context,
    wait: Annotated[bool, typer.Option("--wait", help="Return once workers catch up.")] = False,
    timeout: Annotated[float | None, typer.Option(help="Most seconds to wait.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the servers, the lag, the catalog and the models."""
    from palate_service.client.status import read_status, wait_until_caught_up

    found = with_client(
        context,
        lambda client: wait_until_caught_up(client, timeout) if wait else read_status(client),
    )
    (print_json if as_json else _print_status)(found)


@commands.command()
def settings(context: typer.Context, as_json: AsJson = False) -> None:
    """List every setting with its value here. Secrets are hidden."""
    try:
        current = server_settings(context)
    except Outage as stopped:
        say(str(stopped))
        current = settings_of(context)
    values = {name: setting.shown_in(current) for name, setting in SETTINGS.items()}
    if as_json:
        print_json(values)
    else:
        rows = [
            (name, "" if value in (None, {}, ()) else value, SETTINGS[name].description)
            for name, value in values.items()
        ]
        print_table(["Setting", "Value", "Meaning"], rows)


@commands.command()
def topics(context: typer.Context, as_json: AsJson = False) -> None:
    """List the topics that Palate needs, for an administrator to create."""
    plans = Topics(settings_of(context)).plans
    if as_json:
        print_json([plan._asdict() for plan in plans])
    else:
        rows = [(n, p, " ".join(f"{k}={v}" for k, v in config.items())) for n, p, config in plans]
        print_table(["Topic", "Partitions", "Configuration"], rows)


def _print_status(status: "Status") -> None:
    lines = [("Kafka", status.kafka), ("Redis", status.redis), ("Prefix", status.prefix)]
    lines += [("Worker", f"{worker.name} at {worker.url}") for worker in status.workers]
    for worker in status.workers[:1]:
        hidden = f", of which {worker.hidden_items:,} hidden" if worker.hidden_items else ""
        lines.append(("Catalog", f"{worker.items:,} items{hidden}"))
        for name, examples in worker.models.items():
            counts = [f"{label} {count:,}" for label, count in examples.items()]
            labels = ", ".join(counts) if len(counts) <= SHOWN_LABELS else f"{len(counts)} labels"
            lines.append(("Model", f"{name}: {sum(examples.values()):,} examples ({labels})"))
    lines.append(("Users", f"{status.users:,}"))
    lines.append(("Lag", f"{sum(status.lag.values()):,} records"))
    lines.append(("Dead letters", f"{status.dead_letters:,}"))
    lines += [("State", reason) for reason in status.waiting_for or ["Caught up."]]
    lines += [("Warning", warning) for warning in status.warnings]
    for name, value in lines:
        print(f"{name:<13}{escaped(value)}")
