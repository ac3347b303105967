"""`palate evaluate` and `palate tune`."""

from pathlib import Path
from typing import Annotated

import typer

from palate.recommend.evaluation.log import MIN_TARGETS, TARGETS
from palate_service.cli import reports
from palate_service.cli.common import AsJson, print_json, settings_of
from palate_service.cli.file_flags import TWO_FILES, FileFlags, reads_files
from palate_service.cli.replaying import EventsFile, ItemsFile, SkipBad, read_log, replaying
from palate_service.errors import UserError

Plot = Annotated[Path | None, typer.Option(help="Also draw it, as a .png, .svg or .pdf file.")]
Targets = Annotated[int, typer.Option(min=MIN_TARGETS, help="How many likes to score.")]

evaluate = typer.Typer(name="evaluate", help="Measure quality on files.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(evaluate)


@evaluate.command(epilog=TWO_FILES)
@reads_files("items", "events")
def recommendations(
    context: typer.Context,
    flags: FileFlags,
    items: ItemsFile,
    events: EventsFile,
    targets: Targets = TARGETS,
    skip_bad: SkipBad = False,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Replay a log, and score the rankings on the likes in its last fifth."""
    from palate.recommend.evaluation.evaluate import evaluate
    from palate_service.cli import plots

    settings = settings_of(context)
    plots.check(plot)
    log = read_log(items, events, flags, settings, skip_bad)
    with replaying(settings) as options:
        report = evaluate(
            *log, blend_options=settings.blend, k=settings.top_k, targets=targets, **options
        )
    (print_json if as_json else reports.print_rankings)(report)
    if plot:
        plots.draw_rankings(report, plot)


@evaluate.command()
@reads_files()
def tags(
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
    from palate_service.cli import plots
    from palate_service.cli.reading import read_whole

    settings, options = settings_of(context), flags.options("labels")
    plots.check(plot)
    learned = read_whole(train, "labels", options, settings, skip_bad)
    try:
        if test is None:
            report = cross_validate(learned, settings.tagging, folds)
        else:
            scored = read_whole(test, "labels", options, settings, skip_bad)
            report = evaluate(learned, scored, settings.tagging)
    except ValueError as error:
        raise UserError(f"Cannot evaluate: {error}.") from None
    (print_json if as_json else reports.print_tagging)(report)
    if plot:
        plots.draw_tagging(report, plot)


@commands.command(epilog=TWO_FILES)
@reads_files("items", "events")
def tune(
    context: typer.Context,
    flags: FileFlags,
    items: ItemsFile,
    events: EventsFile,
    targets: Targets = TARGETS,
    skip_bad: SkipBad = False,
    as_json: AsJson = False,
) -> None:
    """Search alpha and the betas on an earlier slice of a log, and print settings to paste."""
    from palate.recommend.evaluation.tune import tune

    settings = settings_of(context)
    log = read_log(items, events, flags, settings, skip_bad)
    blend = settings.blend if settings.ranking == "blend" else None
    with replaying(settings) as options:
        tuning = tune(*log, blend_options=blend, k=settings.top_k, targets=targets, **options)
    (print_json if as_json else reports.print_tuning)(tuning)
