"""Commands that ask a running worker for a list, a profile or a tag."""

from typing import Annotated, Any

import msgspec
import typer

from palate.records import DEFAULT_MODEL
from palate_service.cli.api import ask_worker
from palate_service.cli.common import AsJson, escaped, print_json, print_table, settings_of
from palate_service.cli.list_flags import OTHER_FLAGS, Keys, setting_keys, takes_list_flags
from palate_service.errors import UserError

UserId = Annotated[str, typer.Argument(metavar="USER", help="A user's id.")]
ItemId = Annotated[str, typer.Argument(metavar="ITEM", help="An item's id.")]
SHOWN_SCORES = 5
SCORE_FORMAT = "#.3g"  # by significant digits, since the blend's scores fall off steeply
# By `because.kind`: the words for a reason that names no item, and for one that does.
_REASONS = {
    "content": "fits the profile",
    "proximity": "goes with the history",
    "trend": "trending",
    "new": "new",
    "repeat": "taken before",
}
_BEFORE_ITEM = {"content": "like", "proximity": "goes with"}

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
    response = _list(context, ["recommendations"], keys | {"user_id": user_id})
    if as_json:
        print_json(response)
    else:
        _print_list(response["items"])


@commands.command(epilog=OTHER_FLAGS)
@takes_list_flags
def similar(context: typer.Context, keys: Keys, item_id: ItemId, as_json: AsJson = False) -> None:
    """Show the items that are most like one, or with --source related, that go with it."""
    response = _list(context, ["items", item_id, "similar"], keys)
    if as_json:
        print_json(response)
    else:
        rows = [
            (i["item_id"], i.get("title") or "", f"{i['score']:{SCORE_FORMAT}}")
            for i in response["items"]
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
    elif tag["label"] is None and "reason" in tag:
        raise UserError(f"No tag: {tag['reason']}. `palate import labels FILE` teaches a model.")
    else:
        print(escaped(describe_tag(tag)))
        scores = sorted(tag["scores"].items(), key=lambda score: -score[1])[:SHOWN_SCORES]
        print_table(["Label", "Score"], [(label, f"{score:.3f}") for label, score in scores])


def _print_list(items: list[dict[str, Any]]) -> None:
    if not items:
        print(
            "The list is empty. `palate status` shows whether there are items. If you filtered, "
            "tags match exactly, and --max-age-seconds needs items with a published_at."
        )
        return
    rows = [
        (
            rank,
            item["item_id"],
            item.get("title") or "",
            f"{item['score']:{SCORE_FORMAT}}",
            reason_for(item),
        )
        for rank, item in enumerate(items, 1)
    ]
    print_table(["#", "Item", "Title", "Score", "Why"], rows)


def reason_for(item: dict[str, Any]) -> str:
    if not (because := item.get("because")):
        return ""
    cause = because.get("title") or because.get("item_id")
    return f"{_BEFORE_ITEM[because['kind']]} {cause}" if cause else _REASONS[because["kind"]]


def describe_tag(tag: dict[str, Any]) -> str:
    sureness = "sure" if tag["sure"] else "unsure"
    evidence = f", from: {', '.join(tag['evidence'])}" if tag.get("evidence") else ""
    labels = ", ".join(tag.get("labels", [tag["label"]])) or "no label"
    return f"{labels} ({tag['confidence']:.1%}, {sureness}){evidence}"


def _field(pair: str) -> tuple[str, str | float]:
    name, has_value, value = pair.partition("=")
    if not has_value:
        raise UserError(f"--field takes NAME=VALUE, not {pair!r}")
    try:
        return name, msgspec.json.decode(value, type=float)
    except msgspec.MsgspecError:
        return name, value


def _list(context: typer.Context, path: list[str], keys: Keys) -> Any:
    filters = {"filters": msgspec.to_builtins(settings_of(context).filters)}
    return ask_worker(context, path, body=keys | filters | setting_keys(context))
