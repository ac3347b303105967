"""Commands that ask a running worker, through its HTTP API."""

from typing import Annotated, Any

import msgspec
import typer

from palate.records import DEFAULT_MODEL
from palate_service.cli.common import (
    AsJson,
    escaped,
    print_json,
    print_table,
    server_settings,
    settings_of,
)
from palate_service.cli.list_flags import OTHER_FLAGS, Keys, setting_keys, takes_list_flags
from palate_service.errors import UserError
from palate_service.settings.flat import SETTINGS

UserId = Annotated[str, typer.Argument(metavar="USER", help="A user's id.")]
ItemId = Annotated[str, typer.Argument(metavar="ITEM", help="An item's id.")]
SHOWN_SCORES = 5
_CALLERS_SETTINGS = ("prefix", "http_token", "top_k", "diversity")
_REASONS = {"content": "like", "proximity": "goes with", "trend": "trending", "new": "new"}

commands = typer.Typer()


@commands.command(epilog=OTHER_FLAGS)
@takes_list_flags
def recommend(
    context: typer.Context,
    keys: Keys,
    user_id: Annotated[str | None, typer.Argument(metavar="[USER]", help="A user's id.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a list for a user, for some items, for both or for neither, computed now."""
    response = _list(context, keys | {"user_id": user_id})
    if as_json:
        print_json(response)
    else:
        print_list(response["items"])


@commands.command(epilog=OTHER_FLAGS)
@takes_list_flags
def similar(context: typer.Context, keys: Keys, item_id: ItemId, as_json: AsJson = False) -> None:
    """Show the items that are most like one, or with --source related, that go with it."""
    item = ask_worker(context, ["items", item_id, "similar"], {"k": 1})  # its title, if it exists
    has_source = "scenario" in keys and "source" in ask_worker(
        context, ["scenarios", keys["scenario"]]
    )
    source = {} if has_source else {"source": "similar"}
    response = item | _list(context, source | keys | {"item_ids": [item_id]})
    if as_json:
        print_json(response)
    else:
        rows = [
            (i["item_id"], i.get("title") or "", f"{i['score']:.3f}") for i in response["items"]
        ]
        print_table(["Item", "Title", "Score"], rows, f"For {response.get('title') or item_id}")


@commands.command()
def profile(context: typer.Context, user_id: UserId, as_json: AsJson = False) -> None:
    """Show the terms and items that weigh most in a user's profile."""
    response = ask_worker(context, ["users", user_id, "profile"])
    if as_json:
        print_json(response)
        return
    print_table(["Term", "Weight"], [(t["term"], f"{t['weight']:+.3f}") for t in response["terms"]])
    rows = [(i["item_id"], i.get("title") or "", f"{i['weight']:+.3f}") for i in response["items"]]
    print()
    title = f"Of {response['met']:,} met items, the heaviest that are in the catalog"
    print_table(["Item", "Title", "Weight"], rows, title)


@commands.command()
def classify(
    context: typer.Context,
    text: Annotated[str, typer.Argument(help="The message; - reads standard input.")],
    model: Annotated[str, typer.Option(help="The model to ask.")] = DEFAULT_MODEL,
    field: Annotated[list[str] | None, typer.Option(help="NAME=VALUE; may be repeated.")] = None,
    as_json: AsJson = False,
) -> None:
    """Tag a message."""
    text = typer.get_text_stream("stdin").read() if text == "-" else text
    fields = dict(map(_field, field or ()))
    tag = ask_worker(context, ["classify"], body={"text": text, "model": model, "fields": fields})
    if as_json:
        print_json(tag)
    elif tag["label"] is None:
        raise UserError(f"No tag: {tag['reason']}. `palate import labels FILE` teaches a model.")
    else:
        print(escaped(describe_tag(tag)))
        scores = sorted(tag["scores"].items(), key=lambda score: -score[1])[:SHOWN_SCORES]
        print_table(["Label", "Score"], [(label, f"{score:.3f}") for label, score in scores])


def print_list(items: list[dict[str, Any]]) -> None:
    if not items:
        print(
            "The list is empty. `palate status` shows whether there are items. If you filtered, "
            "tags match exactly, and --max-age-seconds needs items with a published_at."
        )
        return
    rows = [
        (rank, item["item_id"], item.get("title") or "", f"{item['score']:.3f}", reason_for(item))
        for rank, item in enumerate(items, 1)
    ]
    print_table(["#", "Item", "Title", "Score", "Why"], rows)


def reason_for(item: dict[str, Any]) -> str:
    because = item.get("because") or {}
    cause = because.get("title") or because.get("item_id") or ""
    return f"{_REASONS.get(because.get('kind', ''), '')} {cause}".strip()


def describe_tag(tag: dict[str, Any]) -> str:
    sureness = "sure" if tag["sure"] else "unsure"
    evidence = f", from: {', '.join(tag['evidence'])}" if tag.get("evidence") else ""
    return f"{tag['label']} ({tag['confidence']:.1%}, {sureness}){evidence}"


def _field(pair: str) -> tuple[str, str | float]:
    name, has_value, value = pair.partition("=")
    if not has_value:
        raise UserError(f"--field takes NAME=VALUE, not {pair!r}")
    try:
        return name, msgspec.json.decode(value, type=float)
    except msgspec.MsgspecError:
        return name, value


def _list(context: typer.Context, keys: Keys) -> Any:
    filters = {"filters": msgspec.to_builtins(settings_of(context).filters)}
    return ask_worker(context, ["recommendations"], body=keys | filters | setting_keys(context))


def ask_worker(
    context: typer.Context,
    path: list[str],
    query: dict[str, Any] | None = None,
    body: object = None,
    method: str | None = None,
) -> Any:
    from palate_service.cli.api import call_worker

    for setting in map(SETTINGS.__getitem__, context.obj):
        if setting.group not in ("servers", "filters") and setting.name not in _CALLERS_SETTINGS:
            raise UserError(f"The worker answers this, so give it {setting.flag} when it starts.")
    return call_worker(server_settings(context), path, query or {}, body, method)
