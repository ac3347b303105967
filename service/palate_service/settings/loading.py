"""Settings come from flags, then `PALATE_*` variables, then `palate.toml`."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from palate_service.errors import UserError
from palate_service.settings.flat import SETTINGS, Setting, nested
from palate_service.settings.schema import SECRETS, Settings

DEFAULT_FILE = Path("palate.toml")
Given = tuple[Setting, Any, str]  # a setting, its value, and where that was written


def load_settings(flags: Mapping[str, str] = {}) -> Settings:
    return settings_from(given_values(flags))


def given_values(flags: Mapping[str, str]) -> dict[str, Any]:
    """The settings that were set anywhere, each checked on its own."""
    effective = {
        setting.name: (setting, value, origin)
        for setting, value, origin in [*_from_file(), *_from_variables(), *_from_flags(flags)]
    }
    return {name: _converted(*given) for name, given in effective.items()}


def settings_from(values: Mapping[str, Any]) -> Settings:
    try:
        return msgspec.convert(nested(values), Settings, from_attributes=True)
    except msgspec.ValidationError as error:
        raise UserError(f"Bad settings: {str(error).partition(' - at `$')[0]}.") from None


def stop_words(settings: Settings) -> frozenset[str] | None:
    """The words of the file that the setting names, if it names one."""
    choice = settings.content.stop_words
    if choice in ("auto", "english", "none"):
        return None
    try:
        return frozenset(re.findall(r"[^\s,;]+", Path(choice).read_text("utf-8-sig").lower()))
    except (OSError, UnicodeDecodeError) as error:
        problem = f"stop_words must be auto, english, none or a UTF-8 file: {error}"
        raise UserError(problem) from None


def _from_file() -> Iterator[Given]:
    path = Path(os.environ.get("PALATE_CONFIG") or DEFAULT_FILE)
    if path == DEFAULT_FILE and not path.exists():
        return
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}, which must be TOML in UTF-8: {error}") from None
    for name, value in table.items():
        if name not in SETTINGS:
            guess = get_close_matches(name.lower(), SETTINGS, n=1)
            advice = f"Did you mean {guess[0]}?" if guess else "`palate settings` lists them."
            raise UserError(f"{path} sets {name!r}, which is not a setting. {advice}")
        yield SETTINGS[name], value, f"{name} in {path}"


def _from_variables() -> Iterator[Given]:
    for setting in SETTINGS.values():
        if text := os.environ.get(setting.variable):
            yield setting, text, setting.variable
    # Only a near miss is refused, since platforms such as Kubernetes set variables of their own.
    known = {setting.variable.replace("_", ""): setting.variable for setting in SETTINGS.values()}
    for name in os.environ.keys() - known.values():
        if meant := known.get(name.upper().replace("_", "")):
            raise UserError(f"{name} is not a setting. Did you mean {meant}?")


def _from_flags(flags: Mapping[str, str]) -> Iterator[Given]:
    for name, text in flags.items():
        yield SETTINGS[name], text, SETTINGS[name].flag


def _converted(setting: Setting, value: Any, origin: str) -> Any:
    try:
        return msgspec.convert(_structured(setting, value), setting.type, strict=False)
    except msgspec.ValidationError as error:
        shown = "" if setting.name in SECRETS | {"redis_url"} else f" ({value!r:.60})"
        raise UserError(f"Bad {origin}{shown}: {error}. {_hint(setting)}") from None


def _structured(setting: Setting, value: Any) -> Any:
    """Read `a,b` as a list and `a=1,b=2` as a table, where the setting is one."""
    if not isinstance(value, str) or setting.container not in (dict, tuple):
        return value
    parts = [part.strip() for part in value.split(",") if part.strip()]
    if setting.container is tuple:
        return parts
    pairs = (part.rpartition("=") for part in parts)
    return {name.strip(): number.strip() for name, _, number in pairs}


def _hint(setting: Setting) -> str:
    choices = getattr(setting.type.__origin__, "__args__", ())
    if choices and all(isinstance(choice, str) for choice in choices):
        return f"Use one of: {', '.join(choices)}."
    return f"It sets: {setting.description}."
