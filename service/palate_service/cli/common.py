"""What the commands share: their settings, their connection and their output."""

import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
import orjson
import typer

from palate_service.errors import Outage, UserError
from palate_service.local.discovery import deployment_settings
from palate_service.settings.flat import SETTINGS
from palate_service.settings.loading import load_settings
from palate_service.settings.schema import Settings

if TYPE_CHECKING:
    from palate_service.client import Client

T = TypeVar("T")
Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
MAX_WRAPPED_ROWS = 1000  # fitting a table to the terminal takes a millisecond a row

# In users' text, these would drive the terminal, break a line or reverse its direction.
_CONTROLS = (*range(32), *range(127, 160), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_VISIBLE = {code: repr(chr(code))[1:-1] for code in _CONTROLS}


def split_setting_flags(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Any setting is a flag of any command. Returns those flags, and the other arguments."""
    by_flag = {setting.flag: setting for setting in SETTINGS.values()}
    flags: dict[str, str] = {}
    others: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        flag, has_value, value = argument.partition("=")
        if argument == "--":
            others += [argument, *remaining]
        elif (setting := by_flag.get(flag)) is None:
            others.append(argument)
        else:
            values = iter(["true"]) if setting.container is bool else remaining
            given = value if has_value else next(values, None)
            if given is None:
                raise UserError(f"{flag} needs a value. It sets: {setting.description}.")
            adds = setting.name in flags and setting.container in (dict, tuple)
            flags[setting.name] = f"{flags[setting.name]},{given}" if adds else given
    return flags, others


def flag_group(name: str, build: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command the flags that `build` declares, and pass it their result as `name`."""
    added = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(build).parameters.values()
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            built = build(**{p.name: arguments.pop(p.name) for p in added})
            command(**arguments, **{name: built})

        kept = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        with_flags.__signature__ = inspect.Signature([*kept, *added])  # type: ignore[attr-defined]
        with_flags.__annotations__ = {p.name: p.annotation for p in (*kept, *added)}
        return with_flags

    return decorate


def settings_of(context: typer.Context) -> Settings:
    """For work that needs no servers."""
    return load_settings(context.obj)


def server_settings(context: typer.Context) -> Settings:
    """With the servers to use, which are chosen once for the whole command."""
    if "settings" not in context.meta:
        context.meta["settings"] = deployment_settings(context.obj, say)
    settings: Settings = context.meta["settings"]
    return settings


def with_client(context: typer.Context, work: Callable[["Client"], Awaitable[T]]) -> T:
    import asyncio

    from palate_service.client import Client
    from palate_service.process import silence_clients

    async def run() -> T:
        async with Client(server_settings(context)) as client:
            return await work(client)

    silence_clients()
    return asyncio.run(run())


def adopt_workers_rules(context: typer.Context) -> Settings:
    """From here on, check records as the running workers will, whatever the settings here say."""
    from palate_service.client.status import with_workers_rules

    try:
        own = server_settings(context)
        settings = context.meta["settings"] = with_client(context, with_workers_rules)
    except Outage:  # a dry run needs no servers, and `send` needs no Redis
        return settings_of(context)
    if (own.betas, own.limits) != (settings.betas, settings.limits):
        say("Checking records by the running workers' settings, which differ from those here.")
    return settings


def escaped(text: object) -> str:
    return str(text).translate(_VISIBLE)


def say(text: str) -> None:
    """Tell the person something, leaving standard output to results."""
    print(escaped(text), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    try:
        print_utf8(orjson.dumps(value, msgspec.to_builtins, orjson.OPT_NON_STR_KEYS))
    except orjson.JSONEncodeError as error:  # such as a flag whose bytes are not UTF-8
        raise UserError(f"The result cannot be written as JSON: {error}.") from None


def print_utf8(line: bytes) -> None:
    """For output that programs read, which is UTF-8 whatever the locale."""
    sys.stdout.flush()
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else 200)
    if title:
        console.print(Text(escaped(title), style="bold"))
    head, *body = lines = [[escaped(cell) for cell in row] for row in (columns, *rows)]
    if len(body) > MAX_WRAPPED_ROWS:
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        print(*("   ".join(map(str.ljust, line, widths)) for line in lines), sep="\n")
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in head:
        table.add_column(Text(column), overflow="fold")
    for row in body:
        table.add_row(*map(Text, row))
    console.print(table)
