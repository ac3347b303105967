"""`export`: lists from files, with no servers."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from palate.records import Item, Recommendation
from palate_service.cli.common import say, settings_of
from palate_service.cli.file_flags import TWO_FILES, FileFlags, reads_files
from palate_service.cli.offline import EventsFile, ItemsFile, SkipBad, read_records, replay_options
from palate_service.errors import UserError
from palate_service.files.writer import ListKind, write_lists
from palate_service.settings.loading import stop_words

Output = Annotated[
    str, typer.Option("--output", "-o", metavar="FILE", help="A .csv or .jsonl file to write.")
]
AsJsonLines = Annotated[bool, typer.Option("--json", help="Write JSON Lines.")]
BATCH = 1024

commands = typer.Typer()
export_commands = typer.Typer(help="Turn files into lists.", no_args_is_help=True)
commands.add_typer(export_commands, name="export")


@export_commands.command("recommendations", epilog=TWO_FILES)
@reads_files("items", "events")
def export_recommendations(
    context: typer.Context,
    flags: FileFlags,
    items: ItemsFile,
    events: EventsFile,
    output: Output = "-",
    skip_bad: SkipBad = False,
    as_json: AsJsonLines = False,
) -> None:
    """Write every user's list as it stands at the end of a log."""
    from palate.recommend.content import ContentRanking
    from palate.recommend.evaluation.replay import replay
    from palate.recommend.recommender import Recommender

    _refuse_to_overwrite(output, items, events)
    settings = settings_of(context)
    catalog = read_records(items, "items", flags, settings, skip_bad)
    log = read_records(events, "events", flags, settings, skip_bad)
    with replay_options(settings) as options:
        state = replay(catalog, log, **options)
    recommender = Recommender(state.catalog, state.blend or ContentRanking(state.catalog))

    def lists_of(user_ids: Sequence[str]) -> list[list[Recommendation]]:
        profiles = [state.profiles[user_id] for user_id in user_ids]
        return recommender.recommend(profiles, settings.top_k, settings.filters, time.time()).items

    _write(output, "recommendations", list(state.profiles), lists_of, catalog, as_json)


@export_commands.command("similar")
@reads_files()
def export_similar(
    context: typer.Context,
    flags: FileFlags,
    items: ItemsFile,
    output: Output = "-",
    skip_bad: SkipBad = False,
    as_json: AsJsonLines = False,
) -> None:
    """Write every item's most similar items."""
    from palate.recommend.catalog import Catalog
    from palate.recommend.content import ContentRanking
    from palate.recommend.recommender import Recommender

    _refuse_to_overwrite(output, items)
    settings = settings_of(context)
    records: list[Item] = read_records(items, "items", flags, settings, skip_bad)
    catalog = Catalog(settings.content, stop_words(settings))
    for start in range(0, len(records), BATCH):
        catalog.apply([(item.item_id, item) for item in records[start : start + BATCH]])
    catalog.refit()
    recommender = Recommender(catalog, ContentRanking(catalog))

    def lists_of(item_ids: Sequence[str]) -> list[list[Recommendation]]:
        return recommender.similar_to_each(item_ids, settings.top_k, settings.filters, time.time())

    item_ids = list(dict.fromkeys(item.item_id for item in records))
    _write(output, "similar", item_ids, lists_of, records, as_json)


def _refuse_to_overwrite(output: str, *inputs: str) -> None:
    if output != "-" and Path(output).resolve() in [Path(path).resolve() for path in inputs]:
        raise UserError(f"{output} is one of the files to read. Choose another --output.")


def _write(
    output: str,
    kind: ListKind,
    owners: Sequence[str],
    lists_of: Callable[[Sequence[str]], list[list[Recommendation]]],
    items: Sequence[Item],
    as_json: bool,
) -> None:
    def lists() -> Iterator[tuple[str, list[Recommendation]]]:
        for start in range(0, len(owners), BATCH):
            batch = owners[start : start + BATCH]
            yield from zip(batch, lists_of(batch), strict=True)

    titles = {item.item_id: item.title for item in items}
    count = write_lists(output, kind, lists(), titles, "jsonl" if as_json else None)
    say(f"Wrote {count:,} lists.")
