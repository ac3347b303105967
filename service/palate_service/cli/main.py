"""The entry point."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from palate.records import InvalidRecord
from palate_service.cli.common import say, split_setting_flags
from palate_service.errors import UserError

# The modules that define commands, in the order of the help.
_MODULES = (
    "servers",
    "imports",
    "queries",
    "scenarios",
    "experiments",
    "labels",
    "records",
    "status",
    "evaluate",
    "export",
)


def application(command: str | None = None) -> typer.Typer:
    """Modules after the one that has `command` are left out, which saves a tenth of a second."""
    app = typer.Typer(
        callback=_options,
        help="Streaming recommendations and message tagging on Kafka and Redis.",
        epilog="Every setting is also a flag, such as --alpha 0.9. `palate settings` lists them.",
        no_args_is_help=True,
        add_completion=False,
        # Its tracebacks could show settings and users' text.
        pretty_exceptions_enable=False,
    )
    for name in _MODULES:
        app.add_typer(commands := import_module(f"palate_service.cli.commands.{name}").commands)
        if command and command in (each.name for each in commands.registered_commands):
            break
    return app


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(version("palate"))
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Palate's matrices are small, and spare threads would spin on a core that Kafka could use.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # Loading modules and reading rows leave no cycles to collect.
    atexit.register(gc.freeze)  # A last collection would take a quarter of a short command's time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that lacks a character
    try:
        flags, arguments = split_setting_flags(sys.argv[1:])
        application(*arguments[:1])(arguments, prog_name="palate", obj=flags)
    except (UserError, InvalidRecord) as error:
        say(f"palate: {error}")
        sys.exit(1)
