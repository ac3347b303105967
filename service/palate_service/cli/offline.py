"""Commands that work on files, with no servers: `evaluate` and `tune`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from palate.recommend.evaluation import MIN_TARGETS, TARGETS
from palate.recommend.scenarios import DEFAULT_SCENARIO, Scenario
from palate_service.cli import reports
from palate_service.cli.common import AsJson, print_json, settings_of
from palate_service.cli.file_flags import TWO_FILES, FileFlags, reads_files
from palate_service.cli.list_flags import read_scenario_file
from palate_service.errors import UserError
from palate_service.files.options import Kind
from palate_service.files.rows import BadRow
from palate_service.settings.loading import stop_words
from palate_service.settings.schema import Settings

ItemsFile = Annotated[str, typer.Option("--items", metavar="FILE", help="The catalog.")]
EventsFile = Annotated[str, typer.Option("--events", metavar="FILE", help="The log of events.")]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Go on without any bad rows.")]
Plot = Annotated[Path | None, typer.Option(help="Also draw it, as a .png, .svg or .pdf file.")]
Targets = Annotated[int, typer.Option(min=MIN_TARGETS, help="How many likes or visits to score.")]
ScenariosFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Scenarios, as TOML.")]
ScenarioName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The scenario in that file to make lists by.")
]

commands = typer.Typer()
evaluate_commands = typer.Typer(help="Measure quality on files.", no_args_is_help=True)
commands.add_typer(evaluate_commands, name="evaluate")


@evaluate_commands.command("recommendations", epilog=TWO_FILES)
@reads_files("items", "events")
def evaluate_recommendations(
    context: typer.Context,
    flags: FileFlags,
    items: ItemsFile,
    events: EventsFile,
    scenarios: ScenariosFile = None,
    scenario: ScenarioName = None,
    targets: Targets = TARGETS,
    skip_bad: SkipBad = False,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Replay a log, and score the rankings on the likes and visits in its last fifth."""
    from palate.recommend.evaluation.evaluate import evaluate

    settings, keys = settings_of(context), _scenario(scenarios, scenario)
    reports.check_plot(plot)
    catalog = read_records(items, "items", flags, settings, skip_bad)
    log = read_records(events, "events", flags, settings, skip_bad)
    with replay_options(settings) as options:
        options["blend_options"] = settings.blend  # the report compares every ranking
        report = evaluate(catalog, log, k=settings.top_k, scenario=keys, targets=targets, **options)
    (print_json if as_json else reports.print_rankings)(report)
    if plot:
        reports.draw_rankings(report, plot)


@evaluate_commands.command("tags")
@reads_files()
def evaluate_tags(
    context: typer.Context,
    flags: FileFlags,
    train: Annotated[str, typer.Option(metavar="FILE", help="Labels to learn.")],
    test: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Labels to score. Without it, cross-validate."),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="Parts for cross-validation.")] = 5,
    skip_bad: SkipBad = False,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Score the tagger on labels that it has not seen."""
    from palate.classify.evaluation import cross_validate, evaluate

    settings = settings_of(context)
    reports.check_plot(plot)
    learned = read_records(train, "labels", flags, settings, skip_bad)
    try:
        if test is None:
            report = cross_validate(learned, settings.tagging, folds)
        else:
            scored = read_records(test, "labels", flags, settings, skip_bad)
            report = evaluate(learned, scored, settings.tagging)
    except ValueError as error:
        raise UserError(f"Cannot evaluate: {error}.") from None
    (print_json if as_json else reports.print_tagging)(report)
    if plot:
        reports.draw_tagging(report, plot)


@commands.command(epilog=TWO_FILES)
@reads_files("items", "events")
def tune(
    context: typer.Context,
    flags: FileFlags,
    items: ItemsFile,
    events: EventsFile,
    scenarios: ScenariosFile = None,
    scenario: ScenarioName = None,
    targets: Targets = TARGETS,
    skip_bad: SkipBad = False,
    as_json: AsJson = False,
) -> None:
    """Search alpha and the betas on an earlier slice of a log, and print settings to paste."""
    from palate.recommend.evaluation.tune import tune

    settings, keys = settings_of(context), _scenario(scenarios, scenario)
    catalog = read_records(items, "items", flags, settings, skip_bad)
    log = read_records(events, "events", flags, settings, skip_bad)
    with replay_options(settings) as options:
        tuning = tune(catalog, log, k=settings.top_k, scenario=keys, targets=targets, **options)
    (print_json if as_json else reports.print_tuning)(tuning)


def _scenario(path: Path | None, name: str | None) -> Scenario:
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
