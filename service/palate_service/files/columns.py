"""Which columns each field is read from."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from palate.inputs.mapping import CONTRACT, Kind, is_field
from palate_service.errors import UserError
from palate_service.files.names import (
    PRODUCT_CODES,
    WITHOUT_ITEM,
    decided_field,
    normalized,
    usual_names,
)
from palate_service.files.options import ReadOptions
from palate_service.files.shops import Shop, recognise_shop

Sample = Sequence[Sequence[Any]]

FROM_CONTENT = "(made from the content)"
_FORMATS = ("text", "html", "email")
_ENDS_IN_ID = re.compile(r".*([_ .-](id|Id|ID)|[a-z]I[dD])")
_CLOCK = re.compile(r"\s*\d\d?:\d\d")


class ColumnMapping(Struct):
    """How a file is read, for its user. Reading it to the end may add notes."""

    format: str = ""
    fields: dict[str, str] = {}
    unused: list[str] = []
    notes: list[str] = []

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def lines(self) -> list[str]:
        lines = [f"Format: {self.format}", *(f"  {f} <- {x}" for f, x in self.fields.items())]
        lines += [f"Not used: {', '.join(self.unused)}"] if self.unused else []
        return lines + [f"Note: {note}" for note in self.notes]


class Columns:
    """`flags` has the columns that --map names for each field, and `of` the indexes chosen."""

    def __init__(self, kind: Kind, options: ReadOptions) -> None:
        self.kind, self.options, self.mapping = kind, options, ColumnMapping()
        self.names: list[str] = []
        self.of: dict[str, list[int]] = {}
        self.shop: Shop | None = None
        self.flags: dict[str, list[str]] = {}
        for spec in options.map:
            field, equals, column = map(str.strip, spec.partition("="))
            if not equals or not is_field(field, CONTRACT[kind]):
                known = re.sub("fields|attributes", r"\g<0>.NAME", ", ".join(CONTRACT[kind]))
                raise UserError(f"--map {spec!r} must be FIELD=COLUMN, and {kind} have: {known}")
            self.flags.setdefault(field, []).extend([column] if column else [])

    def find(self, column: str) -> int | None:
        """A column's index, from its name in any case or its number counted from 1."""
        if column in self.names:
            return self.names.index(column)
        for index, name in enumerate(self.names):
            known_as = str(index + 1) if column.isdecimal() else normalized(name)
            if known_as == (normalized(column) or None):
                return index
        return None

    def choose(self, sample: Sample) -> None:
        """Take the columns that --map gives, and then those that their names suggest."""
        given = {field: [self._given(field, c) for c in each] for field, each in self.flags.items()}
        self.shop = recognise_shop(self.names) if self.kind == "items" else None
        # An item's title may be its id too, and its brand an attribute.
        shared = ("item_id", "group_id", "attributes") if self.kind == "items" else ()
        taken = {index for field in given if not field.startswith(shared) for index in given[field]}
        free = {n: normalized(name) for n, name in enumerate(self.names) if n not in taken}
        for field, usual in usual_names(self.kind, self.shop and self.shop.names).items():
            found = [index for name in usual for index in free if free[index] == name]
            own = decided_field(field)
            if found and own not in given and given.get(own.split(".")[0]) != []:
                self.of[field] = self._best(field, found, free, sample)
        if self.kind == "items":
            self.of |= {x: [n] for n, x in enumerate(self.names) if re.match(r"attributes\.\w", x)}
            if "item_id" not in given:
                self._choose_item_id(free, sample)
        if self.kind == "labels" and "message_id" in self.of:
            self._drop_row_numbers(sample)
        if "format" in self.of and not any(row[self.of["format"][0]] in _FORMATS for row in sample):
            del self.of["format"]  # It is about something else, such as a book's binding.
        self.of |= given

    def choose_by_content(self, sample: Sample) -> None:
        """For a table in which one of two columns plainly holds labels, and the other text."""
        rows = [row for row in sample if len(row) >= 2]
        if sum(any(row[2:]) for row in rows) * 10 > len(rows):
            return
        for label, text in ((0, 1), (1, 0)):
            labels, texts = {row[label] for row in rows}, {row[text] for row in rows}
            wordy = sum(" " in each.strip() or not each.isascii() for each in texts)
            found = {"text": [text]} | ({"label": [label]} if self.kind == "labels" else {})
            if len(labels) * 2 <= len(texts) < wordy * 2 and self.of.items() < found.items():
                self.of = found
                self.mapping.note("the columns were told apart by content; --map overrides that")

    def check(self) -> None:
        """Refuse a file that has no column for something that its records need."""
        mapped, type = {f.split(".")[0] for f in self.of if self.of[f]}, self.options.type
        has_no_item = type in WITHOUT_ITEM or mapped & {"from_user_id", "item_ids"}
        needs = {
            "items": [] if mapped & {"title", "tags", "embedding"} else ["text"],
            "events": ["user_id"] if has_no_item else ["user_id", "item_id"],
            "labels": ["text"] if self.options.label or "labels" in mapped else ["label", "text"],
            "messages": ["text"],
        }[self.kind]
        if missing := [f for f in needs if not mapped & {f, "fields" if f == "text" else f}]:
            flags = " ".join(f"--map {field}=COLUMN" for field in missing)
            flags += ", or --label NAME" if "label" in missing else ""
            raise self._error(f"no column gives {' or '.join(missing)}: pass {flags}")
        if self.kind == "events" and not (mapped & {"type", "rating"} or type):
            raise self._error("no column gives the type: pass --type read, or --map type=COLUMN")

    def default_type(self) -> str | None:
        return self.options.type or (None if self.of.get("type") else "rate")

    def described(self) -> ColumnMapping:
        mapping, own = self.mapping, CONTRACT[self.kind]
        names = {n: name or f"column {n + 1}" for n, name in enumerate(self.names)}
        fixed = {"type": self.default_type(), "label": self.options.label}
        origins = {"event_id" if self.kind == "events" else own[0]: FROM_CONTENT}
        origins |= {field: f"(always {value})" for field, value in fixed.items() if value}
        for field in dict.fromkeys(decided_field(f) for f in self.of if self.of[f]):
            found = {names[n]: 0 for f in self.of if decided_field(f) == field for n in self.of[f]}
            origins[field] = (" * " if field == "value" else " + ").join(found)
        origins |= {"model": f"(always {self.options.model})"} if self.options.model else {}
        mapping.fields = {f: origins[f] for top in own for f in origins if f.split(".")[0] == top}
        unused = sorted(set(names).difference(*self.of.values()))
        mapping.unused = [names[n] for n in unused if self.names[n] or not any(self.names)]
        mapping.format += f", as {self.shop.name} exports it" if self.shop else ""
        if self.kind == "events" and not self.of.get("timestamp"):
            mapping.note("no column gives a time, so events keep the file's order")
        if self.kind == "items" and self.of.get("text") and "title" not in self.of:
            mapping.note(f"items get no title; --map title={names[self.of['text'][0]]} gives one")
        return mapping

    def _given(self, field: str, column: str) -> int:
        if (index := self.find(column)) is None:
            raise self._error(f"--map {field}={column} names no column")
        return index

    def _best(self, field: str, found: list[int], free: dict[int, str], rows: Sample) -> list[int]:
        indexes, first = {name: index for index, name in free.items()}, found[0]
        if field in ("text", "tags", "available"):  # These take every column that fits.
            return sorted(found, key=lambda index: free[index] not in ("subject", "title"))
        if field == "timestamp" and {"date", "time"} <= {free[index] for index in found}:
            if any(_CLOCK.match(str(row[indexes["time"]])) for row in rows):
                return [indexes["date"], indexes["time"]]
        elif field == "value" and free[first].endswith("price") and "quantity" in indexes:
            return [first, indexes["quantity"]]
        if len(found) > 1 and free[first] == free[found[1]]:
            hint = f"choose one by number, as --map {field}={first + 1}"
            raise UserError(f"two columns are called {self.names[first]!r}: {hint}")
        for other in [] if self.shop else found[1:]:
            self.mapping.note(f"--map {field}={self.names[other]} is another choice")
        return [first]

    def _choose_item_id(self, free: dict[int, str], sample: Sample) -> None:
        """A first column such as `show_id` beats a product code. Other likely ones get a note."""
        chosen = self.of.get("item_id")
        if chosen and free[chosen[0]] not in map(normalized, PRODUCT_CODES.split()):
            return
        for index, name in enumerate(self.names):
            cells = {str(row[index]) for row in sample}
            if index == 0 and len(cells) == len(sample) and _ENDS_IN_ID.fullmatch(name):
                self.of["item_id"] = [0]
            if "item_id" in self.of or any(index in each for each in self.of.values()):
                continue
            is_key = len(cells) == len(sample) > 1 and " " not in "".join(cells)
            if index in free and (is_key or free[index].endswith(("id", "code", "number", "ref"))):
                hint = f"if events use this column, pass --map item_id={name or index + 1}"
                self.mapping.note(f"no column is known to hold the ids: {hint}")

    def _drop_row_numbers(self, sample: Sample) -> None:
        # Every such file counts from the start, so each would overwrite the last one's labels.
        (index,) = self.of["message_id"]
        name, ids = self.names[index], [str(row[index]).strip() for row in sample]
        counts = any(ids == [str(n + first) for n in range(len(ids))] for first in (0, 1))
        if counts and normalized(name) == "id":
            del self.of["message_id"]
            self.mapping.note(f"{name} only numbers the rows; --map message_id=id uses it anyway")

    def _error(self, problem: str) -> UserError:
        shown = [f"{n} {name[:40]!r}" for n, name in enumerate(self.names[:40], 1) if name]
        listing = ", ".join(shown) or f"unnamed, so use their numbers, 1 to {len(self.names)}"
        flags = "--no-header, --skip-lines, --delimiter"
        return UserError(f"{problem}; the columns are {listing} (if not, see {flags})")
