"""The flags that say what kind of list to make."""

from pathlib import Path
from typing import Annotated, Any

import orjson
import typer

from palate.recommend.lists.scenarios import Scenario, scenarios_from_toml
from palate.records import InvalidRecord
from palate_service.cli.common import flag_group, settings_of
from palate_service.errors import UserError
from palate_service.settings.loading import given_values

Keys = dict[str, Any]
OTHER_FLAGS = (
    "Also: --top-k, --diversity, --require-tags, --exclude-tags, --exclude-ids, --max-age-seconds."
)


def _flag(description: str, metavar: str | None = None) -> Any:
    return typer.Option(help=description, metavar=metavar, rich_help_panel="The list")


Many = list[str] | None


def _keys(
    scenario: Annotated[str | None, _flag("Take keys from this scenario.", "NAME")] = None,
    source: Annotated[str | None, _flag("personal, similar, related, popular or new.")] = None,
    item: Annotated[Many, _flag("An item of the page or cart; may be repeated.", "ID")] = None,
    candidate: Annotated[Many, _flag("Rank exactly these; may be repeated.", "ID")] = None,
    offset: Annotated[int | None, _flag("Places to skip.")] = None,
    event_type: Annotated[str | None, _flag("What `related` and `popular` count.")] = None,
    window_days: Annotated[int | None, _flag("How far back they count.")] = None,
    max_impressions: Annotated[int | None, _flag("Rest an item ignored this often.")] = None,
    repeats: Annotated[str | None, _flag("Met items: exclude, allow or only.")] = None,
    exclude_after: Annotated[Many, _flag("No repeat after this event type.", "TYPE")] = None,
    where: Annotated[str | None, _flag("A condition on attributes and tags.")] = None,
    param: Annotated[Many, _flag("A value for --where, as JSON or text.", "NAME=VALUE")] = None,
    boost: Annotated[Many, _flag("Multiply these items' odds.", "CONDITION=FACTOR")] = None,
    pin: Annotated[Many, _flag("Put an item at a position, from 1.", "ID=POSITION")] = None,
    max_per: Annotated[Many, _flag("Most items that share a value.", "ATTRIBUTE=COUNT")] = None,
) -> Keys:
    """As the body of `POST /v1/recommendations` has them."""
    keys = {
        "scenario": scenario,
        "source": source,
        "item_ids": item,
        "candidates": candidate,
        "offset": offset,
        "event_type": event_type,
        "window_days": window_days,
        "max_impressions": max_impressions,
        "repeats": repeats,
        "exclude_after": exclude_after,
        "where": where,
        "params": dict(_pairs("--param", param, at_first=True)),
        "boosts": [{"where": text, "by": by} for text, by in _pairs("--boost", boost)],
        "pins": [{"item_id": item_id, "position": at} for item_id, at in _pairs("--pin", pin)],
        "max_per": dict(_pairs("--max-per", max_per)),
    }
    return {name: value for name, value in keys.items() if value not in (None, [], {})}


takes_list_flags = flag_group("keys", _keys)


def setting_keys(context: typer.Context) -> Keys:
    """The keys that are given as the settings of the same meaning."""
    settings = settings_of(context)
    keys: Keys = {"k": settings.top_k} if "top_k" in given_values(context.obj) else {}
    return keys | ({"diversity": settings.blend.diversity} if "diversity" in context.obj else {})


def read_scenario_file(path: Path) -> dict[str, Scenario]:
    try:
        return scenarios_from_toml(path.read_text("utf-8-sig"))
    except InvalidRecord as error:
        raise UserError(f"{path}: {error}.") from None
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read {path}, which must be TOML in UTF-8: {error}") from None


def _pairs(flag: str, given: Many, at_first: bool = False) -> list[tuple[str, Any]]:
    """Each is split at its last `=`, or its first."""
    pairs = []
    for pair in given or ():
        name, has_value, value = pair.partition("=") if at_first else pair.rpartition("=")
        if not has_value:
            raise UserError(f"{flag} takes two parts joined by =, not {pair!r}")
        try:
            pairs.append((name, orjson.loads(value)))
        except orjson.JSONDecodeError:
            pairs.append((name, value))
    return pairs
