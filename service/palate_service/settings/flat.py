"""The settings as users see them: one flat namespace of named values."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from palate_service.settings.schema import SECRETS, Settings


class Setting(NamedTuple):
    name: str
    group: str | None
    type: Any

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return "PALATE_" + self.name.upper()

    @property
    def description(self) -> str:
        return next(
            part.description
            for part in get_args(self.type)
            if isinstance(part, Meta) and part.description
        )

    @property
    def container(self) -> Any:
        """`dict`, `tuple` or `bool`, for the types that have their own spelling as text."""
        bare = get_args(self.type)[0]
        return get_origin(bare) or bare

    def value_in(self, settings: Settings) -> Any:
        return getattr(getattr(settings, self.group) if self.group else settings, self.name)

    def shown_in(self, settings: Settings) -> Any:
        """The value, with any secret hidden."""
        value = self.value_in(settings)
        if self.name == "redis_url":
            return settings.servers.redis_address
        return "(hidden)" if value and self.name in SECRETS else msgspec.to_builtins(value)


def flatten() -> Iterator[Setting]:
    for field in msgspec.structs.fields(Settings):
        if isinstance(field.type, type) and issubclass(field.type, Struct):
            for inner in msgspec.structs.fields(field.type):
                yield Setting(inner.name, field.name, inner.type)
        else:
            yield Setting(field.name, None, field.type)


SETTINGS = {setting.name: setting for setting in flatten()}


def shared_values(settings: Settings) -> dict[str, Any]:
    """The values that all of a deployment's workers should agree on. They hold no secret."""
    return {
        name: setting.shown_in(settings)
        for name, setting in SETTINGS.items()
        if setting.group not in ("servers", "http") and name != "log_level"
    }


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Flat values, put into their groups."""
    groups: dict[str, Any] = {}
    for name, value in values.items():
        group = SETTINGS[name].group
        (groups.setdefault(group, {}) if group else groups)[name] = value
    return groups
