"""Commands that list, export and undo labels, through a worker."""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import typer

from palate.records import DEFAULT_MODEL
from palate.times import iso_time
from palate_service.cli.api import ask_worker, without_none
from palate_service.cli.common import AsJson, print_json, print_table, say
from palate_service.errors import UserError

Model = Annotated[str, typer.Option(help="The model.")]
Words = Annotated[str, typer.Argument(help="Words that the text or the fields must hold.")]
OfLabel = Annotated[str | None, typer.Option(help="Only those with this label.")]
OfUser = Annotated[str | None, typer.Option("--user", help="Those that this user gave.")]
OfImport = Annotated[str | None, typer.Option("--import", help="Those of this import.")]
OfMessage = Annotated[str | None, typer.Option("--message", help="That of this message.")]
Limit = Annotated[int, typer.Option(min=1, max=1000, help="How many to show.")]
PAGE = 1000
SHOWN_CHARACTERS = 80

commands = typer.Typer(name="labels", help="List, export and undo labels.", no_args_is_help=True)


@commands.command("list")
def list_labels(
    context: typer.Context,
    words: Words = "",
    model: Model = DEFAULT_MODEL,
    label: OfLabel = None,
    user_id: OfUser = None,
    import_id: OfImport = None,
    message_id: OfMessage = None,
    replaced: Annotated[bool, typer.Option("--replaced", help="Also replaced ones.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """Show or search a model's newest labels."""
    query = without_none(
        model=model, label=label, user_id=user_id, import_id=import_id, message_id=message_id
    )
    query |= {"q": words, "replaced": str(replaced).lower(), "k": limit}
    labels = list(islice(_paged(context, query, "before"), limit))
    if as_json:
        print_json(labels)
    elif labels:
        print_table(["Message", "Label", "From", "Given", "Text"], map(_row, labels))
    else:
        print(f"The model {model} has no such labels.")


@commands.command()
def export(
    context: typer.Context,
    words: Words = "",
    model: Model = DEFAULT_MODEL,
    label: OfLabel = None,
    user_id: OfUser = None,
    import_id: OfImport = None,
) -> None:
    """Write a model's labels, oldest first, as JSON Lines that `import labels` reads."""
    query = without_none(model=model, label=label, user_id=user_id, import_id=import_id)
    count = 0
    for record in _paged(context, query | {"q": words, "k": PAGE, "after": 0}, "after"):
        record.setdefault("timestamp", record.pop("given_at"))  # so that it keeps its age
        print_json(record)
        count += 1
    say(f"Wrote {count:,} labels.")


@commands.command()
def sources(
    context: typer.Context, model: Model = DEFAULT_MODEL, limit: Limit = 50, as_json: AsJson = False
) -> None:
    """Show which users and imports gave how many labels."""
    found = ask_worker(context, ["labels", "sources"], {"model": model, "k": limit})
    if as_json:
        print_json(found)
        return
    rows = [
        (kind, s["id"], s["total"], ", ".join(f"{name} {n}" for name, n in s["labels"].items()))
        for kind in ("import", "user")
        for s in found[f"{kind}s"]
    ]
    title = f"{found['total']:,} labels, {found['moderators']:,} of them from moderators"
    print_table(["From", "Id", "Labels", "By label"], rows, title)
    if ignored := found["ignored_users"]:
        print_table(["Id"], [(user_id,) for user_id in ignored], "Users whom the model ignores")


@commands.command()
def undo(
    context: typer.Context,
    message_id: OfMessage = None,
    user_id: OfUser = None,
    import_id: OfImport = None,
    model: Annotated[str | None, typer.Option(help="Only in this model.")] = None,
    as_json: AsJson = False,
) -> None:
    """Undo a label, a user or an import, and bring back what they replaced."""
    if not (body := without_none(message_id=message_id, user_id=user_id, import_id=import_id)):
        raise UserError("Say what to undo: --message ID, --user ID or --import ID.")
    body |= without_none(model=model)
    # A second undo of a message would take the label that the first brought back.
    answer = ask_worker(context, ["labels", "undo"], body=body, is_repeatable=False)
    _report(answer, "Undid", as_json)


@commands.command()
def empty(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="The model.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase all of a model's labels, for good."""
    if not yes and not sys.stdin.isatty():
        raise UserError("This cannot be undone. `palate labels export` saves them; then add --yes.")
    if not yes:
        typer.confirm(f"Erase every label of {model!r} for good?", abort=True, err=True)
    answer = ask_worker(context, ["models", "-", "labels"], {"name": model}, method="DELETE")
    _report(answer, "Erased", as_json)


def _paged(context: typer.Context, query: dict[str, Any], cursor: str) -> Iterator[dict[str, Any]]:
    while True:
        page = ask_worker(context, ["labels"], query)
        yield from page["labels"]
        if page["next"] is None:
            return
        query = query | {cursor: page["next"]}


def _row(label: dict[str, Any]) -> tuple[str, ...]:
    names = ", ".join(filter(None, [label.get("label"), *label.get("labels", ())]))
    ids = [f"{kind} {label[f'{kind}_id']}" for kind in ("user", "import") if f"{kind}_id" in label]
    return (
        label["message_id"],
        f"{names} (replaced)" if label.get("replaced") else names,
        ", ".join(ids) or "moderator",
        iso_time(label["given_at"]),
        label["text"][:SHOWN_CHARACTERS],
    )


def _report(answer: dict[str, int], verb: str, as_json: bool) -> None:
    if as_json:
        print_json(answer)
    else:
        print(f"{verb} {answer['accepted']:,} label{'s' * (answer['accepted'] != 1)}.")
