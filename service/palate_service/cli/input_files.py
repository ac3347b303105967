"""Reading a file for a command: its mapping, its progress and its bad rows."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from palate.inputs.decoding import RecordDecoder
from palate.inputs.mapping import Kind
from palate_service.cli.common import escaped, say
from palate_service.files.options import ReadOptions
from palate_service.files.reader import RecordFile
from palate_service.files.rows import BadRow, UnknownType
from palate_service.settings.schema import Settings

SHOWN_BAD_ROWS = 100


class BadRows:
    """Counts them all, and names them up to a limit. Of an unknown type, it names the first."""

    def __init__(self, file: RecordFile) -> None:
        self.count = self._shown = 0
        self._unknown_types: set[str] = set()
        self._name = file.name

    def __call__(self, row: BadRow) -> None:
        self.count += 1
        if isinstance(row, UnknownType) and self._shown <= SHOWN_BAD_ROWS:
            if row.reason in self._unknown_types:
                return
            self._unknown_types.add(row.reason)
        self._shown += 1
        if self._shown <= SHOWN_BAD_ROWS:
            say(f"{self._name}, line {row.line}: {row.reason}")
        elif self._shown == SHOWN_BAD_ROWS + 1:
            say("Further bad rows are only counted.")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = progress.add_task(escape(escaped(title)), total=1)

    def advance(done: float) -> None:
        """The bar shows only while rows are read, so that it never draws over a question."""
        progress.update(task, completed=done)
        (progress.start if done < 1 else progress.stop)()

    try:
        yield advance
    finally:
        progress.stop()


@contextmanager
def opened(path: str, kind: Kind, options: ReadOptions, settings: Settings) -> Iterator[RecordFile]:
    decoder = RecordDecoder(settings.limits)
    with (
        progress_bar(f"Reading {kind}") as advance,
        RecordFile(path, kind, options, decoder, settings.betas, advance) as file,
    ):
        say(f"Reading {kind} from {file.name}")
        for line in file.mapping.lines():
            say(line)
        said = len(file.mapping.notes)
        yield file
        for note in file.mapping.notes[said:]:
            say(f"Note: {note}")
