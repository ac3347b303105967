"""Commands that run Palate."""

from pathlib import Path
from typing import Annotated

import typer

from palate_service.cli.common import server_settings, settings_of
from palate_service.local.discovery import DEFAULT_DATA_DIR
from palate_service.settings.loading import given_values
from palate_service.settings.schema import Settings

ANY_SETTING = (
    "Every setting is also a flag, such as --http-port 8080, --event-types like=1 or "
    "--max-age-seconds 604800. `palate settings` lists them."
)

commands = typer.Typer()


@commands.command()
def demo(
    context: typer.Context,
    serve: Annotated[
        bool, typer.Option("--serve", help="Keep a dashboard running on simulated readers.")
    ] = False,
) -> None:
    """Show the whole pipeline on throw-away servers."""
    from palate_service.cli.demo import run_demo, serve_demo

    if serve:
        serve_demo(given_values(context.obj).get("http_port", 0))
    else:
        run_demo()


@commands.command(epilog=ANY_SETTING)
def up(
    context: typer.Context,
    data_dir: Annotated[Path, typer.Option(help="Where to keep the data.")] = DEFAULT_DATA_DIR,
    worker: Annotated[bool, typer.Option(help="Run a worker too.")] = True,
) -> None:
    """Run Apache Kafka, Redis and a worker on this machine, until stopped."""
    from palate_service.cli.up import up
    from palate_service.process import show_logs

    show_logs(settings_of(context).log_level)
    up(given_values(context.obj), data_dir, worker)


@commands.command(epilog=ANY_SETTING)
def worker(context: typer.Context) -> None:
    """Run one worker against your servers."""
    from palate_service.process import run_until_stopped, show_logs

    settings = server_settings(context)

    async def work() -> None:
        from palate_service.app import create_app

        await create_app(settings).run()

    show_logs(settings.log_level)
    run_until_stopped(work)


@commands.command("compile")
def compile_kernels() -> None:
    """Compile the numerical code now, so that the first run does not have to."""
    from palate_service.context import Context

    Context(Settings()).warm_up()
