"""`evaluate` and `tune`: measuring quality on files, with no servers."""

from pathlib import Path
from typing import Annotated

import typer

from palate.recommend.evaluation import MIN_TARGETS, TARGETS
from palate_service.cli import evaluation_reports
from palate_service.cli.common import AsJson, print_json, settings_of
from palate_service.cli.file_flags import TWO_FILES, FileFlags, reads_files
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

Plot = Annotated[Path | None, typer.Option(help="Also draw it, as a .png, .svg or .pdf file.")]
Targets = Annotated[int, typer.Option(min=MIN_TARGETS, help="How many likes or visits to score.")]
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

    settings, keys = settings_of(context), chosen_scenario(scenarios, scenario)
    evaluation_reports.check_plot(plot)
    catalog = read_records(items, "items", flags, settings, skip_bad)
    log = read_records(events, "events", flags, settings, skip_bad)
    with replay_options(settings) as options:
        options["blend_options"] = settings.blend  # the report compares every ranking
        report = evaluate(catalog, log, k=settings.top_k, scenario=keys, targets=targets, **options)
    (print_json if as_json else evaluation_reports.print_rankings)(report)
    if plot:
        evaluation_reports.draw_rankings(report, plot)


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
    evaluation_reports.check_plot(plot)
    learned = read_records(train, "labels", flags, settings, skip_bad)
    try:
        if test is None:
            report = cross_validate(learned, settings.tagging, folds)
        else:
            scored = read_records(test, "labels", flags, settings, skip_bad)
            report = evaluate(learned, scored, settings.tagging)
    except ValueError as error:
        raise UserError(f"Cannot evaluate: {error}.") from None
    (print_json if as_json else evaluation_reports.print_tagging)(report)
    if plot:
        evaluation_reports.draw_tagging(report, plot)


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

    settings, keys = settings_of(context), chosen_scenario(scenarios, scenario)
    catalog = read_records(items, "items", flags, settings, skip_bad)
    log = read_records(events, "events", flags, settings, skip_bad)
    with replay_options(settings) as options:
        tuning = tune(catalog, log, k=settings.top_k, scenario=keys, targets=targets, **options)
    (print_json if as_json else evaluation_reports.print_tuning)(tuning)
