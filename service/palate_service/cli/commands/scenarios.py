"""Commands that store, show and delete scenarios."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from palate.recommend.lists.scenarios import Scenario
from palate.records import InvalidRecord
from palate.times import iso_time
from palate_service.cli.common import AsJson, print_json, print_table, with_client
from palate_service.cli.list_flags import read_scenario_file
from palate_service.errors import UserError

if TYPE_CHECKING:
    from palate_service.client import Client

commands = typer.Typer(
    name="scenarios", help="Store, show and delete scenarios.", no_args_is_help=True
)


@commands.command()
def apply(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="TOML, with a table for each scenario.")],
    prune: Annotated[bool, typer.Option("--prune", help="Delete those that it lacks.")] = False,
) -> None:
    """Create or replace the scenarios in a file."""
    if not (scenarios := read_scenario_file(file)):
        raise UserError(f"{file} has no scenario. Each is a table, such as [home].")
    with_client(context, lambda client: _change(client, dict(scenarios), prune))


@commands.command()
def delete(context: typer.Context, name: str) -> None:
    """Delete a scenario, and withdraw its published lists."""
    with_client(context, lambda client: _change(client, {name: None}))


@commands.command("list")
def list_scenarios(context: typer.Context, as_json: AsJson = False) -> None:
    """Show every scenario."""
    from palate_service.client.scenarios import read_scenarios, shown

    scenarios = with_client(context, read_scenarios).all()
    if as_json:
        print_json({"scenarios": [shown(stored) for stored in scenarios.values()]})
        return
    rows = [
        (name, s.revision, iso_time(s.changed_at) if s.revision else "", _json(s.scenario))
        for name, s in scenarios.items()
    ]
    print_table(["Scenario", "Revision", "Changed", "Keys"], rows)


async def _change(
    client: "Client", wanted: dict[str, Scenario | None], prune: bool = False
) -> None:
    from palate_service.client.scenarios import read_scenarios, write_scenarios

    current = await read_scenarios(client)
    for name in current.all() if prune else ():
        wanted.setdefault(name, None)
    try:
        changed = await write_scenarios(client, current, wanted)
    except InvalidRecord as error:
        raise UserError(f"Nothing was changed: {error}.") from None
    for name in wanted:
        if (stored := changed.get(name)) is None:
            print(f"{name}: unchanged")
        else:
            print(f"{name}: {'deleted' if stored.is_deleted else f'revision {stored.revision}'}")


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
