"""`palate report` and `palate experiment`: whether the lists work."""

from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from palate.recommend.lists.scenarios import DEFAULT_SCENARIO, Scenario, check_scenario_name
from palate.records import InvalidRecord
from palate_service.cli.api import ask_worker, without_none
from palate_service.cli.common import AsJson, print_json, print_table, with_client
from palate_service.errors import UserError

if TYPE_CHECKING:
    from palate_service.client import Client

_UNCREDITED = {"no_list_id": "With no list_id", "unknown_list_id": "With an unknown list_id"}

commands = typer.Typer()


@commands.command()
def report(
    context: typer.Context,
    scenario: Annotated[str | None, typer.Option(help="Only this one.")] = None,
    days: Annotated[int | None, typer.Option(help="How many UTC days: 30 by default.")] = None,
    by: Annotated[str | None, typer.Option(help="`day` splits the rows.")] = None,
    metric: Annotated[
        str | None, typer.Option(help="What decides experiments: clicks, purchases or revenue.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what came of the lists, and how each experiment stands."""
    query = without_none(scenario=scenario, days=days, by=by, metric=metric)
    found = ask_worker(context, ["reports"], query)
    if as_json:
        print_json(found)
        return
    if found["rows"]:
        title = f"From {found['first_day']} to {found['last_day']}"
        rows = [_cells(row) for row in found["rows"]]
        print_table(list(rows[0]), [list(row.values()) for row in rows], title)
    else:
        print("No list has been reported. Send `impression` events with each list's `list_id`.")
    for key, heading in _UNCREDITED.items():
        if any(found[key].values()):
            print(f"{heading}: {', '.join(f'{n:,} {name}' for name, n in found[key].items())}.")
    for experiment in found["experiments"]:
        print(f"\n{experiment['scenario']}, since {experiment['started_at'][:10]}")
        print(experiment["summary"])


@commands.command()
def experiment(
    context: typer.Context,
    scenario: Annotated[str, typer.Argument(help="Created if it is new.")] = DEFAULT_SCENARIO,
    share: Annotated[
        float, typer.Option(min=0.01, max=0.99, help="Of the users, who get the most popular.")
    ] = 0.5,
    stop: Annotated[bool, typer.Option("--stop", help="Remove the scenario's variants.")] = False,
) -> None:
    """Start an experiment: Palate's lists against the most popular items."""
    try:
        with_client(context, lambda client: _change(client, scenario, None if stop else share))
    except InvalidRecord as error:
        raise UserError(f"Nothing was changed: {error}.") from None
    if stop:
        print(f"Every user of {scenario} now gets its own keys.")
    else:
        print(f"{share:.0%} of the users of {scenario} now get the most popular items.")
        print("Send impressions with each list's `list_id`, and `palate report` gives the result.")


async def _change(client: "Client", name: str, share: float | None) -> None:
    from palate_service.client.scenarios import read_scenarios, write_scenarios

    current = await read_scenarios(client)
    stored = current.get(check_scenario_name(name))
    scenario = stored.scenario if stored else Scenario()
    if share is None:
        if not scenario.variants:
            raise InvalidRecord(f"{name} has no variants")
        scenario = msgspec.structs.replace(scenario, variants={})
    else:
        if any(w.settings.get("ranking") == "content" for w in await client.workers.running()):
            raise InvalidRecord("`popular` counts likes, which needs `ranking = blend`")
        scenario = against_popular(scenario, share)
    await write_scenarios(client, current, {name: scenario})


def against_popular(scenario: Scenario, share: float) -> Scenario:
    """The most popular items are the control, so a lift is Palate's over them."""
    if scenario.variants:
        raise InvalidRecord("the scenario has variants already, and --stop removes them")
    variants = {
        "popular": {"share": share, "source": "popular"},
        "palate": {"share": round(1 - share, 6)},
    }
    keys = msgspec.to_builtins(scenario) | {"variants": variants}
    return msgspec.convert(keys, Scenario)


def _cells(row: dict[str, Any]) -> dict[str, str]:
    def shown(key: str, style: str) -> str:
        return "" if row[key] is None else format(row[key], style)

    return {
        "Scenario": row["scenario"],
        "Variant": row["variant"] or "",
        **({"Day": row["day"]} if row["day"] else {}),
        "Users": shown("users", ","),
        "Shown": shown("impressions", ","),
        "Clicks": shown("clicks", ","),
        "Click-through": shown("click_through", ".1%"),
        "Purchases": shown("purchases", ","),
        "Conversion": shown("conversion", ".1%"),
        "Revenue": shown("revenue", ",.2f"),
        "A user": shown("revenue_per_user", ",.2f"),
        "Coverage": shown("coverage", ".0%"),
    }
