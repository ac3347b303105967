"""`palate import`."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from palate.inputs.mapping import Kind
from palate_service.cli.common import (
    AsJson,
    adopt_workers_rules,
    escaped,
    print_json,
    print_utf8,
    say,
    settings_of,
    with_client,
)
from palate_service.cli.file_flags import FileFlags, reads_files
from palate_service.errors import Outage, UserError

if TYPE_CHECKING:
    from palate_service.cli.input_files import BadRows
    from palate_service.client import Client
    from palate_service.files.reader import RecordFile
    from palate_service.importing.catalog import CatalogChanges

commands = typer.Typer()


@commands.command("import")
@reads_files()
def import_file(
    context: typer.Context,
    flags: FileFlags,
    kind: Annotated[Kind, typer.Argument(help="What the rows are.")],
    file: Annotated[str, typer.Argument(help="A file, or a folder of mail; - is standard input.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be sent.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Send a finished file again.")] = False,
    sync: Annotated[bool, typer.Option("--sync", help="Hide items that the file lacks.")] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Let --sync hide over a third, or a log's flags change."),
    ] = False,
    embed: Annotated[
        str | None, typer.Option(help="Compute embeddings with this model: a hub's, or a folder.")
    ] = None,
    allow_similar: Annotated[
        bool, typer.Option("--allow-similar", help="Accept a new label like Spam beside spam.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Publish a file's rows. An interrupted import resumes where it stopped."""
    from palate_service.cli.input_files import BadRows, opened
    from palate_service.importing.catalog import CatalogChanges

    if (sync or embed) and kind != "items":
        raise UserError("--sync and --embed are for items.")
    with opened(file, kind, flags.options(kind), adopt_workers_rules(context)) as source:
        bad, changes = BadRows(source), CatalogChanges(source, embed, sync=sync, force=force)
        if kind == "labels":
            _check_labels(context, source, may_go_on=dry_run or allow_similar)
        if dry_run:
            result, lines = _preview(context, source, bad, changes, again)
        else:
            result, lines = _send(context, source, bad, changes, again)
    if ignored := source.parser.ignored:
        lines.append(f"Ignored {ignored:,} rows by their type.")
    if bad.count:
        lines.append(f"Left out {bad.count:,} bad rows.")
    if as_json:
        print_json(result | {"ignored": ignored, "bad": bad.count, "mapping": source.mapping})
    else:
        print_utf8("\n".join(map(escaped, lines)).encode())  # a dry run's samples are JSON
    raise typer.Exit(1 if bad.count else 0)


def _send(
    context: typer.Context,
    file: "RecordFile",
    bad: "BadRows",
    changes: "CatalogChanges",
    again: bool,
) -> tuple[dict[str, object], list[str]]:
    from palate_service.importing.importer import Importer

    if file.kind == "events":
        _warn_if_no_items(context)
    try:
        imported = with_client(
            context, lambda client: Importer(client, file, bad, changes).run(again)
        )
    except KeyboardInterrupt:
        say("Interrupted. Run the same command to go on from here.")
        raise typer.Exit(130) from None
    line = f"Sent {imported.sent:,} {file.kind}."
    if imported.already_finished:
        line = "This file is already imported. Add --again to send it again."
    elif imported.sent_earlier:
        line += f" The other {imported.sent_earlier:,} were sent earlier."
    if imported.hidden:
        line += f" Hid {imported.hidden:,} that the file does not have."
    if imported.import_id and not imported.already_finished:
        line += f" Undo with: palate labels undo --import {imported.import_id}"
    return msgspec.structs.asdict(imported), [line]


def _check_labels(context: typer.Context, file: "RecordFile", may_go_on: bool) -> None:
    from palate_service.files.rows import Row
    from palate_service.importing.labels import doubts_about

    workers = []
    with suppress(Outage):  # a dry run needs no servers
        workers = with_client(context, lambda client: client.workers.running())
    labels = (row.record for row in file if isinstance(row, Row))
    for doubt in (doubts := doubts_about(labels, workers, settings_of(context).tagging)):
        say(doubt)
    if doubts and not may_go_on:
        if not sys.stdin.isatty():
            raise UserError("Nothing was sent. Correct the labels, or add --allow-similar.")
        typer.confirm("Teach them as separate labels?", abort=True, err=True)


def _warn_if_no_items(context: typer.Context) -> None:
    from palate_service.stream.cluster import NoSuchTopic

    async def has_items(client: "Client") -> bool:
        try:
            topic = await client.cluster.topic(client.topics.items)
        except NoSuchTopic:
            return False
        return (await client.cluster.offset_ranges(topic))[0].end > 0

    if not with_client(context, has_items):
        say(
            "There are no items yet, so these events will get empty lists and will not tune the "
            "blend. It is better to run `palate import items FILE` first."
        )
        if sys.stdin.isatty():
            typer.confirm("Send them anyway?", abort=True, err=True)


def _preview(
    context: typer.Context,
    file: "RecordFile",
    bad: "BadRows",
    changes: "CatalogChanges",
    again: bool,
) -> tuple[dict[str, object], list[str]]:
    from palate_service.importing.catalog import catalog_ids
    from palate_service.importing.preview import preview
    from palate_service.importing.revisions import Revision
    from palate_service.stream.cluster import NoSuchTopic

    async def check_log(client: "Client") -> set[str]:
        if not again:
            with suppress(NoSuchTopic):
                topic = await client.cluster.topic(client.topics.events)
                await Revision(client, topic.id, file, run="").compare(changes.force)
        return await catalog_ids(client)

    known = None
    if file.kind == "events":
        try:
            known = with_client(context, check_log)
        except Outage as outage:
            say(f"The events cannot be compared with the catalog. {outage}")
    if changes.sync:
        with_client(context, lambda client: changes.compare(client, again=False))
    found = preview(file, known, bad)
    lines = [msgspec.json.encode(record).decode() for record in found.samples]
    lines.append(f"Would send {found.rows - len(changes.unchanged):,} {file.kind}.")
    if changes.sync:
        lines.append(f"Would hide {len(changes.hiding):,} that the file does not have.")
    if found.in_catalog is not None:
        lines.append(f"{found.in_catalog:,} of {found.with_item:,} name an item in the catalog.")
    if found.unknown_items:
        lines.append(f"Some that do not: {', '.join(found.unknown_items)}")
    return msgspec.structs.asdict(found) | {"hidden": len(changes.hiding)}, lines
