"""The flags that say how to read a file, derived from `ReadOptions` for each command that reads."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import msgspec
import typer

from palate.inputs.mapping import CONTRACT, Kind, is_field
from palate_service.cli.common import Command, flag_group
from palate_service.errors import UserError
from palate_service.files.options import ReadOptions

_FIELDS = msgspec.structs.fields(ReadOptions)
_NOT_FOR_ITEMS = ("type", "types")

TWO_FILES = (
    "A reading flag applies to both files. For one of them, start it with --items- or --events-, "
    "as in --items-encoding cp1252."
)


class FileFlags:
    def __init__(self, given: dict[str, Any], kinds: tuple[Kind, ...]) -> None:
        self._given, self._kinds = given, kinds

    def options(self, kind: Kind) -> ReadOptions:
        values = {f.name: self._given[f.name] for f in _FIELDS if f.name in self._given}
        if kind in self._kinds:
            values = self._share_of(kind, values)
            own = {f.name: self._given.get(f"{kind}_{f.name}") for f in _FIELDS}
            own["map"] = [*values.get("map", ()), *(own["map"] or ())]
            values |= {name: value for name, value in own.items() if value}
        if "types" in values:
            pairs = [pair for flag in values["types"] for pair in flag.split(",")]
            if not all("=" in pair for pair in pairs):
                raise UserError("--types takes THEIRS=OURS, such as --types click=read")
            values["types"] = dict(pair.rsplit("=", 1) for pair in pairs)
        try:
            return msgspec.convert(values, ReadOptions)
        except msgspec.ValidationError as error:
            raise UserError(f"Bad reading flag: {error}") from None

    def _share_of(self, kind: Kind, values: dict[str, Any]) -> dict[str, Any]:
        """Leave out what can only be meant for the other file."""

        def fits(spec: str, kind: Kind) -> bool:
            return is_field(spec.partition("=")[0].strip(), CONTRACT[kind])

        specs = values.get("map", ())
        own = [s for s in specs if fits(s, kind) or not any(fits(s, k) for k in self._kinds)]
        others = _NOT_FOR_ITEMS if kind == "items" else ()
        return {name: value for name, value in values.items() if name not in others} | {"map": own}


def reads_files(*kinds: Kind) -> Callable[[Command], Command]:
    """Replace a command's `flags` parameter with the reading flags, and a set for each kind."""

    def build(**given: Any) -> FileFlags:
        return FileFlags({name: value for name, value in given.items() if value}, kinds)

    added = [_parameter(field, kind) for kind in (None, *kinds) for field in _FIELDS]
    build.__signature__ = inspect.Signature(added)  # type: ignore[attr-defined]
    return flag_group("flags", build)


def _parameter(field: msgspec.structs.FieldInfo, kind: str | None) -> inspect.Parameter:
    bare, meta = get_args(field.type)[:2]
    name = f"{kind}_{field.name}" if kind else field.name
    flag_type = list[str] | None if get_origin(bare) in (tuple, dict) else bare
    option = typer.Option(
        "--" + name.replace("_", "-"),
        help=meta.description + ".",
        hidden=kind is not None,
        rich_help_panel="Reading files",
    )
    is_text = bare is str or field.name == "model"
    annotation = Annotated[str | None if is_text else flag_type, option]  # type: ignore[valid-type]
    default = field.default if bare in (bool, int) else None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
