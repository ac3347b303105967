"""What `evaluate`, `tune` and `export` share: an items file and an events file, with no servers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from palate.records import Event, Item
from palate_service.cli.file_flags import FileFlags
from palate_service.errors import UserError
from palate_service.settings.loading import stop_words
from palate_service.settings.schema import Settings

ItemsFile = Annotated[str, typer.Option("--items", metavar="FILE", help="The catalog.")]
EventsFile = Annotated[str, typer.Option("--events", metavar="FILE", help="The log of events.")]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Go on without any bad rows.")]


def read_log(
    items: str, events: str, flags: FileFlags, settings: Settings, skip_bad: bool
) -> tuple[list[Item], list[Event]]:
    from palate_service.cli.reading import read_whole

    return (
        read_whole(items, "items", flags.options("items"), settings, skip_bad),
        read_whole(events, "events", flags.options("events"), settings, skip_bad),
    )


@contextmanager
def replaying(settings: Settings) -> Iterator[dict[str, Any]]:
    """The keyword arguments that every kind of replay takes, a progress bar among them."""
    from palate.recommend.evaluation.log import LogTooSmall
    from palate_service.cli.reading import progress_bar

    with progress_bar("Replaying") as advance:
        try:
            yield {
                "weighing": settings.weighing,
                "content_options": settings.content,
                "stop_words": stop_words(settings),
                "max_met_items": settings.max_met_items,
                "progress": lambda done, total: advance(done / max(total, 1)),
            }
        except LogTooSmall as error:
            raise UserError(f"The log is too small: {error}.") from None
