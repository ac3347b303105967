"""What importing a file would do."""

from collections.abc import Callable

from msgspec import Struct

from palate.records import InputRecord
from palate_service.files.reader import RecordFile
from palate_service.files.rows import BadRow

SAMPLES = 5


class Preview(Struct):
    rows: int = 0
    samples: list[InputRecord] = []
    with_item: int = 0
    in_catalog: int | None = None  # None if there was no catalog to compare with
    unknown_items: list[str] = []


def preview(file: RecordFile, known: set[str] | None, on_bad: Callable[[BadRow], None]) -> Preview:
    """`known` has the catalog's ids, for a file of events."""
    found, matches = Preview(), 0
    for row in file:
        if isinstance(row, BadRow):
            on_bad(row)
            continue
        found.rows += 1
        found.samples += [row.record] if found.rows <= SAMPLES else []
        if known is not None and (item := row.record.item_id):
            found.with_item += 1
            matches += item in known
            if len(found.unknown_items) < SAMPLES and item not in known:
                found.unknown_items = list(dict.fromkeys([*found.unknown_items, item]))
    found.in_catalog = None if known is None else matches
    return found
