import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import datetime
from importlib import import_module

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from palate_service.errors import UserError
from palate_service.files import formats

zstd = import_module(formats._ZSTD)

NAMES = ["item_id", "title", "description", "tags", "price", "in_stock", "published_at"]
ROWS = [
    [7, "Zoë", 'two\n"lines"', "a|b", 1.234, True, datetime(2024, 3, 1, 14, 5)],
    [9009518582030, "1984", None, None, 20.0, False, None],
]


def as_csv(rows):
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


def as_workbook(*sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def as_parquet(records):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), out)
    return out.getvalue()


CLEAN = as_csv([NAMES, *ROWS])
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
PACKED = {
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "xlsx": as_workbook([NAMES, *ROWS]),
    "Parquet": as_parquet(RECORDS),
    "JSON array": json.dumps(RECORDS, default=str, indent=2).encode(),
}
AS_EXPORTED = PACKED | {
    "UTF-16": CLEAN.encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "JSON array of cells": json.dumps(list(csv.DictReader(io.StringIO(CLEAN)))),
    "all at once": gzip.compress(json.dumps(RECORDS, default=str).encode("utf-16")),
    "xlsx with a title": as_workbook([["Stock list"], [], NAMES, *ROWS]),
}


@pytest.mark.parametrize("name", AS_EXPORTED)
def test_every_format_reads_like_the_clean_csv(read, name):
    result = read("items", AS_EXPORTED[name])
    assert result.records == read("items", CLEAN).records
    assert [(x.item_id, x.text, x.attributes, x.published_at) for x in result.records] == [
        ("7", 'two\n"lines"', {"price": 1.234}, 1709301900),
        ("9009518582030", None, {"price": 20}, None),
    ]


@pytest.mark.parametrize("name", PACKED)
def test_a_file_that_is_cut_short_is_refused_whole(read, name):
    with pytest.raises(UserError, match="cannot be read as"):
        read("items", PACKED[name][:-30])


def test_compressing_a_file_does_not_make_it_another(read):
    assert read("items", PACKED["gzip"]).file.fingerprint == read("items", CLEAN).file.fingerprint


@pytest.mark.parametrize(
    "pack",
    [
        lambda rows: gzip.compress(as_csv(rows).encode()),
        lambda rows: zstd.compress(as_csv(rows).encode()),
        lambda rows: as_parquet([{"title": title} for (title,) in rows]),
        as_workbook,
    ],
)
def test_a_file_may_expand_only_so_far(read, monkeypatch, pack):
    monkeypatch.setattr(formats, "SMALL_BYTES", 1 << 20)
    monkeypatch.setattr(formats, "MAX_EXPANSION", 10)
    with pytest.raises(UserError, match="expands to over 1 MB"):
        read("items", pack([["title"], *[["a" * 30_000]] * 100]))


def test_parquet_keeps_lists_objects_and_large_ids(read):
    item = {"item_id": 2**62 + 1, "tags": ["a, b"], "embedding": [0.5], "attributes": {"a": "1"}}
    assert read("items", as_parquet([item])).records == read("items", json.dumps(item)).records


def test_a_bad_row_of_a_sheet_is_named_by_its_number(read):
    rows = [[], ["id", "title"], [1, "two\nlines"], [1.2e17, "a"], ["#REF!", "b"]]
    assert read("items", as_workbook(rows)).bad.keys() == {4, 5}


def test_a_sheet_is_never_guessed_among_several(read):
    book = as_workbook([["id", "title"], [1, "a"]], [["id", "title"], [2, "b"]])
    with pytest.raises(UserError, match=r"--sheet.*S1.*S2"):
        read("items", book)
    assert read("items", book, sheet="S2").records[0].item_id == "2"


def test_a_zip_archive_is_refused_with_the_fix(read):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("items.csv", CLEAN)
    with pytest.raises(UserError, match="unzip it"):
        read("items", out.getvalue())
