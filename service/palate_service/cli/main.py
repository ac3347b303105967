"""The entry point."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from palate.records import InvalidRecord
from palate_service.cli import (
    experiments,
    export,
    imports,
    labels,
    offline,
    queries,
    records,
    scenarios,
    servers,
    status,
)
from palate_service.cli.common import say, split_setting_flags
from palate_service.errors import UserError

app = typer.Typer(
    help="Streaming recommendations and message tagging on Kafka and Redis.",
    epilog="Every setting is also a flag, such as --alpha 0.9. `palate settings` lists them.",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks could show settings and users' text.
    pretty_exceptions_enable=False,
)
for module in (
    servers,
    imports,
    queries,
    scenarios,
    experiments,
    labels,
    records,
    status,
    offline,
    export,
):
    app.add_typer(module.commands)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(version("palate"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Palate's matrices are small, and spare threads would spin on a core that Kafka could use.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # A last collection would take a quarter of a short command's time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that lacks a character
    try:
        flags, arguments = split_setting_flags(sys.argv[1:])
        app(arguments, prog_name="palate", obj=flags)
    except (UserError, InvalidRecord) as error:
        say(f"palate: {error}")
        sys.exit(1)
