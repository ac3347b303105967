"""The entry point."""

import sys

import typer

from palate_service.cli import (
    asking,
    dead_letters,
    evaluating,
    exporting,
    importing,
    inspecting,
    running,
    streaming,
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
    running,
    importing,
    asking,
    streaming,
    inspecting,
    dead_letters,
    evaluating,
    exporting,
):
    app.add_typer(module.commands)


def main() -> None:
    try:
        flags, arguments = split_setting_flags(sys.argv[1:])
        app(arguments, prog_name="palate", obj=flags)
    except UserError as error:
        say(f"palate: {error}")
        sys.exit(1)
