"""`palate import`."""

import sys
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from palate_service.cli.common import (
    AsJson,
    adopt_workers_rules,
    escaped,
    print_json,
    print_utf8,
    say,
    with_client,
)
from palate_service.cli.file_flags import FileFlags, reads_files
from palate_service.errors import Outage
from palate_service.files.options import Kind

if TYPE_CHECKING:
    from palate_service.cli.input_files import BadRows
    from palate_service.files.reader import RecordFile

commands = typer.Typer()


@commands.command("import")
@reads_files()
def import_file(
    context: typer.Context,
    flags: FileFlags,
    kind: Annotated[Kind, typer.Argument(help="What the rows are.")],
    file: Annotated[str, typer.Argument(help="CSV, TSV or JSON Lines; - is standard input.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be sent.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Send a finished file again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Publish a file's rows. An interrupted import resumes where it stopped."""
    from palate_service.cli.input_files import BadRows, opened

    with opened(file, kind, flags.options(kind), adopt_workers_rules(context)) as source:
        bad = BadRows(source)
        if dry_run:
            result, lines = _preview(context, source, bad)
        else:
            result, lines = _send(context, source, bad, again)
    if source.ignored:
        lines.append(f"Ignored {source.ignored:,} rows by their type.")
    if bad.count:
        lines.append(f"Left out {bad.count:,} bad rows.")
    if as_json:
        print_json(
            result | {"ignored": source.ignored, "bad": bad.count, "mapping": source.mapping}
        )
    else:
        print_utf8("\n".join(map(escaped, lines)).encode())  # a dry run's samples are JSON
    raise typer.Exit(1 if bad.count else 0)


def _send(
    context: typer.Context, file: "RecordFile", bad: "BadRows", again: bool
) -> tuple[dict[str, object], list[str]]:
    from palate_service.importing.importer import Importer

    if file.kind == "events":
        _warn_if_no_items(context)
    try:
        imported = with_client(context, lambda client: Importer(client, file, bad).run(again))
    except KeyboardInterrupt:
        say("Interrupted. Run the same command to go on from here.")
        raise typer.Exit(130) from None
    line = f"Sent {imported.sent:,} {file.kind}."
    if imported.already_finished:
        line = "This file is already imported. Add --again to send it again."
    elif imported.sent_earlier:
        line += f" An earlier import had sent the other {imported.sent_earlier:,}."
    return msgspec.structs.asdict(imported), [line]


def _warn_if_no_items(context: typer.Context) -> None:
    from palate_service.importing.preview import has_items

    if not with_client(context, has_items):
        say(
            "There are no items yet, so these events will get empty lists and will not tune the "
            "blend. It is better to run `palate import items FILE` first."
        )
        if sys.stdin.isatty():
            typer.confirm("Send them anyway?", abort=True, err=True)


def _preview(
    context: typer.Context, file: "RecordFile", bad: "BadRows"
) -> tuple[dict[str, object], list[str]]:
    from palate_service.importing.preview import catalog_ids, preview

    known = None
    if file.kind == "events":
        try:
            known = with_client(context, catalog_ids)
        except Outage as outage:
            say(f"The events cannot be compared with the catalog. {outage}")
    found = preview(file, known, bad)
    lines = [msgspec.json.encode(record).decode() for record in found.samples]
    lines.append(f"Would send {found.rows:,} {file.kind}.")
    if found.in_catalog is not None:
        lines.append(f"{found.in_catalog:,} of {found.with_item:,} name an item in the catalog.")
    if found.unknown_items:
        lines.append(f"Some that do not: {', '.join(found.unknown_items)}")
    return msgspec.structs.asdict(found), lines
