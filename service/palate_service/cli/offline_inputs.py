"""What `evaluate`, `tune` and `export` share: their files, their scenario and their replay."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from palate.recommend.lists.scenarios import DEFAULT_SCENARIO, Scenario
from palate_service.cli.file_flags import FileFlags
from palate_service.cli.list_flags import read_scenario_file
from palate_service.errors import UserError
from palate_service.files.options import Kind
from palate_service.files.rows import BadRow
from palate_service.settings.loading import stop_words
from palate_service.settings.schema import Settings

ItemsFile = Annotated[str, typer.Option("--items", metavar="FILE", help="The catalog.")]
EventsFile = Annotated[str, typer.Option("--events", metavar="FILE", help="The log of events.")]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Go on without any bad rows.")]
ScenariosFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Scenarios, as TOML.")]


def chosen_scenario(path: Path | None, name: str | None) -> Scenario:
    """The one of this name in the file, or its `default`."""
    found = read_scenario_file(path) if path else {}
    if (name or path) and (name or DEFAULT_SCENARIO) not in found:
        choices = f"choose one of {', '.join(found)} with --scenario" if found else ""
        problem = f"There is no scenario {name or DEFAULT_SCENARIO!r}"
        raise UserError(f"{problem}: {choices or 'give its file with --scenarios'}.")
    return found.get(name or DEFAULT_SCENARIO, Scenario())


def read_records(
    path: str, kind: Kind, flags: FileFlags, settings: Settings, skip_bad: bool
) -> list[Any]:
    from palate_service.cli.input_files import BadRows, opened

    with opened(path, kind, flags.options(kind), settings) as file:
        bad, records = BadRows(file), []
        for row in file:
            if isinstance(row, BadRow):
                bad(row)
            else:
                records.append(row.record)
    if bad.count and not skip_bad:
        raise UserError(f"{file.name} has {bad.count:,} bad rows. Fix them, or add --skip-bad.")
    return records


@contextmanager
def replay_options(settings: Settings) -> Iterator[dict[str, Any]]:
    """The keyword arguments that every kind of replay takes, a progress bar among them."""
    from palate.recommend.evaluation.targets import LogTooSmall
    from palate_service.cli.input_files import progress_bar

    with progress_bar("Replaying") as advance:
        try:
            yield {
                "betas": settings.betas,
                "content_options": settings.content,
                "blend_options": settings.blend if settings.ranking == "blend" else None,
                "stop_words": stop_words(settings),
                "max_met_items": settings.max_met_items,
                "progress": lambda done, total: advance(done / max(total, 1)),
            }
        except LogTooSmall as error:
            raise UserError(f"The log is too small: {error}.") from None
