"""`export`: lists from files, with no servers."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from palate.recommend.lists.scenarios import DEFAULT_SCENARIO, Scenario, StoredScenario
from palate.recommend.lists.spec import ListRequest, ListSpec
from palate.records import Event, Item, Recommendation
from palate.times import DAY_SECONDS
from palate_service.cli.common import say, settings_of
from palate_service.cli.file_flags import TWO_FILES, FileFlags, reads_files
from palate_service.cli.list_flags import OTHER_FLAGS, Keys, setting_keys, takes_list_flags
from palate_service.cli.offline_inputs import (
    EventsFile,
    ItemsFile,
    ScenariosFile,
    SkipBad,
    chosen_scenario,
    read_records,
    replay_options,
)
from palate_service.errors import UserError
from palate_service.files.writer import ListKind, write_lists
from palate_service.settings.schema import Settings

if TYPE_CHECKING:
    from palate.recommend.profile import Profile
    from palate.recommend.recommender import Recommender

Output = Annotated[
    str, typer.Option("--output", "-o", metavar="FILE", help="A .csv or .jsonl file to write.")
]
AsJsonLines = Annotated[bool, typer.Option("--json", help="Write JSON Lines.")]
BATCH = 1024

commands = typer.Typer()
export_commands = typer.Typer(help="Turn files into lists.", no_args_is_help=True)
commands.add_typer(export_commands, name="export")


@export_commands.command("recommendations", epilog=f"{TWO_FILES} {OTHER_FLAGS}")
@reads_files("items", "events")
@takes_list_flags
def export_recommendations(
    context: typer.Context,
    flags: FileFlags,
    keys: Keys,
    items: ItemsFile,
    events: EventsFile,
    scenarios: ScenariosFile = None,
    output: Output = "-",
    skip_bad: SkipBad = False,
    as_json: AsJsonLines = False,
) -> None:
    """Write every user's list as it stands at the end of a log."""
    _refuse_to_overwrite(output, items, events, scenarios)
    settings = settings_of(context)
    request, name = _request(context, keys), keys.get("scenario")
    has_scenario = name or request.takes_default_scenario
    scenario = chosen_scenario(scenarios, name) if has_scenario else Scenario()
    stored = StoredScenario(name or DEFAULT_SCENARIO, scenario)
    catalog = read_records(items, "items", flags, settings, skip_bad)
    log = read_records(events, "events", flags, settings, skip_bad)
    recommender, profiles = _replayed(catalog, log, settings)
    recommender.check_names(request)
    ended_at = _end_of(log)

    def lists_of(user_ids: Sequence[str]) -> list[list[Recommendation]]:
        found: dict[str, list[Recommendation]] = {}
        for origin, own in stored.by_origin(user_ids).items():
            spec = scenario.spec(settings.top_k, settings.filters, request, origin.variant)
            spec = _with_window_before(ended_at, spec)
            lists = recommender.lists([profiles[user_id] for user_id in own], spec, time.time())
            found |= zip(own, lists.items, strict=True)
        return [found[user_id] for user_id in user_ids]

    _write(output, "recommendations", list(profiles), lists_of, catalog, scenario, as_json)


@export_commands.command("similar", epilog=f"{TWO_FILES} {OTHER_FLAGS}")
@reads_files("items", "events")
@takes_list_flags
def export_similar(
    context: typer.Context,
    flags: FileFlags,
    keys: Keys,
    items: ItemsFile,
    events: Annotated[
        str | None, typer.Option(metavar="FILE", help="A log, for `related`.")
    ] = None,
    scenarios: ScenariosFile = None,
    output: Output = "-",
    skip_bad: SkipBad = False,
    as_json: AsJsonLines = False,
) -> None:
    """Write every item's most similar items, or with --source related, what goes with it."""
    _refuse_to_overwrite(output, items, events, scenarios)
    settings = settings_of(context)
    scenario = chosen_scenario(scenarios, keys["scenario"]) if "scenario" in keys else Scenario()
    catalog: list[Item] = read_records(items, "items", flags, settings, skip_bad)
    item_ids = list(dict.fromkeys(item.item_id for item in catalog))
    source = {"source": scenario.source or "similar"}
    request = _request(context, source | keys | {"item_ids": item_ids[:1]})
    if events is None and request.source not in ("similar", "new"):
        raise UserError(f"The source `{request.source}` needs a log: add --events FILE.")
    log = read_records(events, "events", flags, settings, skip_bad) if events else []
    recommender, _ = _replayed(catalog, log, settings)
    recommender.check_names(request)
    spec = scenario.spec(settings.top_k, settings.filters, request)
    spec = _with_window_before(_end_of(log), spec)
    lists_of = partial(recommender.item_lists, spec=spec, now=time.time())
    _write(output, "similar", item_ids, lists_of, catalog, scenario, as_json)


def _request(context: typer.Context, keys: Keys) -> ListRequest:
    given = {name: value for name, value in keys.items() if name != "scenario"}
    try:
        return msgspec.convert(given | setting_keys(context), ListRequest)
    except msgspec.ValidationError as error:
        raise UserError(f"Bad list flag: {error}") from None


def _end_of(log: list[Event]) -> float:
    return max((event.timestamp or time.time() for event in log), default=time.time())


def _with_window_before(ended_at: float, spec: ListSpec) -> ListSpec:
    """Items are available as of now, but `window_days` counts back from the log's end."""
    if spec.window_days is None:
        return spec
    days_since = max(0, int(time.time() // DAY_SECONDS - ended_at // DAY_SECONDS))
    return msgspec.structs.replace(spec, window_days=spec.window_days + days_since)


def _replayed(
    items: list[Item], events: list[Event], settings: Settings
) -> tuple["Recommender", dict[str, "Profile"]]:
    from palate.recommend.content import ContentRanking
    from palate.recommend.evaluation.replay import replay
    from palate.recommend.recommender import Recommender

    with replay_options(settings) as options:
        if not events:
            options["blend_options"] = None  # there is nothing to learn
        state = replay(items, events, **options)
    ranking = state.blend or ContentRanking(state.catalog)
    return Recommender(state.catalog, ranking, settings.betas), state.profiles


def _refuse_to_overwrite(output: str, *inputs: str | Path | None) -> None:
    if output != "-" and Path(output).resolve() in [Path(x).resolve() for x in inputs if x]:
        raise UserError(f"{output} is one of the files to read. Choose another --output.")


def _write(
    output: str,
    kind: ListKind,
    owners: Sequence[str],
    lists_of: Callable[[Sequence[str]], list[list[Recommendation]]],
    items: Sequence[Item],
    scenario: Scenario,
    as_json: bool,
) -> None:
    def lists() -> Iterator[tuple[str, list[Recommendation]]]:
        for start in range(0, len(owners), BATCH):
            batch = owners[start : start + BATCH]
            yield from zip(batch, lists_of(batch), strict=True)

    titles = {item.item_id: item.title for item in items}
    include = [name for x in (scenario, *scenario.variants.values()) for name in x.include or ()]
    count = write_lists(output, kind, lists(), titles, "jsonl" if as_json else None, include)
    say(f"Wrote {count:,} lists.")
