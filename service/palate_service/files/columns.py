"""Which columns each field is read from."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from palate.mapping import is_field
from palate_service.errors import UserError
from palate_service.files.names import CONTRACT, normalized, usual_names
from palate_service.files.options import Kind, ReadOptions

FieldColumns = dict[str, list[int]]
Sample = Sequence[Sequence[Any]]

_MULTI_COLUMN_FIELDS = ("text", "tags")
_ENDS_IN_ID = re.compile(r".*([_ .-](id|Id|ID)|[a-z]I[dD])")
_CLOCK = re.compile(r"\s*\d\d?:\d\d")


def parse_map_flags(kind: Kind, options: ReadOptions) -> dict[str, list[str]]:
    """The columns that `--map` gives each field. `FIELD=` gives it none."""
    explicit: dict[str, list[str]] = {}
    for spec in options.map:
        field, equals, column = map(str.strip, spec.partition("="))
        if not equals or not is_field(field, CONTRACT[kind]):
            known = ", ".join(CONTRACT[kind]).replace("fields", "fields.NAME")
            raise UserError(f"--map {spec!r} must be FIELD=COLUMN, and {kind} have: {known}")
        explicit.setdefault(field, []).extend([column] if column else [])
    return explicit


def find_column(column: str, names: list[str]) -> int | None:
    """A column's index, from its name in any case or its number counted from 1."""
    if column in names:
        return names.index(column)
    if column.isdecimal():
        return int(column) - 1 if len(column) < 9 and 1 <= int(column) <= len(names) else None
    normal_names = [normalized(name) or None for name in names]
    return normal_names.index(normalized(column)) if normalized(column) in normal_names else None


def explicit_columns(kind: Kind, options: ReadOptions, names: list[str]) -> FieldColumns:
    field_columns: FieldColumns = {}
    for field, columns in parse_map_flags(kind, options).items():
        field_columns[field] = []
        for column in columns:
            if (index := find_column(column, names)) is None:
                raise UserError(f"--map {field}={column} names no column; {_listing(names)}")
            field_columns[field].append(index)
    return field_columns


def infer_columns(
    kind: Kind, explicit: FieldColumns, names: list[str], sample: Sample, notes: list[str]
) -> FieldColumns:
    """Add the columns that their names suggest to those that `--map` gives."""
    shared = "item_id" if kind == "items" else None  # An item's title may be its id too.
    taken = {index for field in explicit if field != shared for index in explicit[field]}
    free = {index: normalized(name) for index, name in enumerate(names) if index not in taken}
    field_columns: FieldColumns = {}
    for field, usual in usual_names(kind).items():
        found = [index for name in usual for index in free if free[index] == name]
        if field in explicit or not found:
            continue
        if field in _MULTI_COLUMN_FIELDS:
            field_columns[field] = sorted(
                found, key=lambda index: free[index] not in ("subject", "title")
            )
        elif field == "timestamp" and (pair := _date_and_clock(free, sample)):
            field_columns[field] = pair
        elif len(found) > 1 and free[found[0]] == free[found[1]]:
            raise UserError(
                f"two columns are called {names[found[0]]!r}: choose one by number, "
                f"as --map {field}={found[0] + 1}"
            )
        else:
            field_columns[field] = found[:1]
            notes += [f"--map {field}={names[other]} is another choice" for other in found[1:]]
    field_columns |= explicit
    if kind == "items" and "item_id" not in field_columns and _starts_with_ids(names, sample):
        field_columns["item_id"] = [0]
    if kind == "labels" and "message_id" not in explicit:
        _drop_row_numbers(field_columns, names, sample, notes)
    return field_columns


def mapped_fields(field_columns: FieldColumns) -> set[str]:
    return {field for field, indexes in field_columns.items() if indexes}


def label_and_text(sample: Sample) -> tuple[int, int] | None:
    """The two columns of a table in which one plainly holds labels and the other their text."""
    rows = [row for row in sample if len(row) >= 2]
    if sum(any(row[2:]) for row in rows) * 10 > len(rows):
        return None
    for label, text in ((0, 1), (1, 0)):
        labels, texts = Counter(row[label] for row in rows), {row[text] for row in rows}
        wordy = sum(" " in each.strip() or not each.isascii() for each in texts) * 2 > len(texts)
        if wordy and len(labels) * 2 <= len(texts):
            return label, text
    return None


def check_columns(
    kind: Kind, field_columns: FieldColumns, names: list[str], options: ReadOptions
) -> None:
    """Refuse a file that has no column for something that its records need."""
    mapped = mapped_fields(field_columns)
    needs = {
        "items": [] if mapped & {"title", "tags"} else ["text"],
        "events": ["user_id"] if options.type in ("refresh", "forget") else ["user_id", "item_id"],
        "labels": ["label", "text"],
        "messages": ["text"],
    }[kind]
    if any(field.startswith("fields") for field in mapped):
        mapped.add("text")
    if missing := [field for field in needs if field not in mapped]:
        flags = " ".join(f"--map {field}=COLUMN" for field in missing)
        raise UserError(f"no column gives {' or '.join(missing)}: pass {flags}; {_listing(names)}")
    if kind == "events" and not (mapped & {"type", "rating"} or options.type):
        raise UserError(
            f"no column gives the type: pass --type read, or --map type=COLUMN; {_listing(names)}"
        )


def _listing(names: list[str]) -> str:
    shown = [f"{number} {name[:40]!r}" for number, name in enumerate(names[:40], 1) if name]
    if not shown:
        return f"the columns have no names, so use their numbers, 1 to {len(names)}"
    return (
        f"the columns are {', '.join(shown)} (if not, see --no-header, --skip-lines, --delimiter)"
    )


def _starts_with_ids(names: list[str], sample: Sample) -> bool:
    named = bool(names and _ENDS_IN_ID.fullmatch(names[0]))
    return named and len({str(row[0]) for row in sample}) == len(sample)


def _date_and_clock(free: dict[int, str], sample: Sample) -> list[int] | None:
    indexes = {name: index for index, name in free.items()}
    if "date" in indexes and "time" in indexes:
        clock = indexes["time"]
        if any(_CLOCK.match(str(row[clock])) for row in sample):
            return [indexes["date"], clock]
    return None


def _drop_row_numbers(
    field_columns: FieldColumns, names: list[str], sample: Sample, notes: list[str]
) -> None:
    # Every such file counts from the start, so each would overwrite the last one's labels.
    for index in field_columns.get("message_id", ()):
        ids = [str(row[index]).strip() for row in sample]
        counts = any(ids == [str(n + first) for n in range(len(ids))] for first in (0, 1))
        if counts and normalized(names[index]) == "id":
            del field_columns["message_id"]
            notes.append(
                f"{names[index]} only numbers the rows; --map message_id=id uses it anyway"
            )
