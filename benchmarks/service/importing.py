"""`palate import` beside a plain script, from start to exit, in every format."""

import compileall
import gzip
import sys
from pathlib import Path

from benchmarks.service.features import samples
from benchmarks.service.features.meters import COSTS, Cost, cost_of
from benchmarks.service.rig import ROOT, Rig, Servers
from benchmarks.tables import print_head, print_row
from palate.records import InputRecord
from tests.harness.deployment import PALATE

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

EVENTS, ITEMS, LABELS = 300_000, 60_000, 100_000
SHEET_ROWS = 50_000  # Writing a workbook is slow.
KEY_FIELDS = {"items": "item_id", "events": "user_id", "labels": "message_id"}
PLAIN_IMPORT = ROOT / "benchmarks" / "baselines" / "plain_import.py"
FORMATS = {
    ".csv": "CSV",
    ".gz": "CSV in gzip",
    ".zst": "CSV in zstd",
    ".utf16": "CSV in UTF-16",
    ".jsonl": "JSON Lines",
    ".json": "JSON array",
    ".parquet": "Parquet",
    ".xlsx": "xlsx",
}
FROM_CSV = {
    ".gz": lambda table: gzip.compress(table, 1),
    ".zst": zstd.compress,
    ".utf16": lambda table: table.decode().encode("utf-16"),
}


def importing(servers: Servers) -> None:
    for folder in ("shared", "service"):  # as pip does when it installs them
        compileall.compile_dir(ROOT / folder, quiet=1)
    columns = "Rows", "Palate", "Plain script", "CPU, × the script's", "Without start-up"
    print_head(f"`palate import`. {COSTS}", "File", *columns)
    kinds = {
        "events": samples.timed_events(EVENTS),
        "items": list(samples.tagged_items(ITEMS)),
        "labels": samples.queries(LABELS),
    }
    with servers.rig() as rig:
        folder = rig.deployment.folder
        _costs(rig, samples.write(folder / "items.csv", kinds["items"][:1]), 1)  # warms Kafka up
        start, plain_start = _costs(
            rig, samples.write(folder / "events.csv", kinds["events"][:1]), 1
        )
        print_row("Start-up: one event", "1", start, plain_start, "", "")

        def compare(what: str, name: str, records: list[InputRecord]) -> None:
            own, plain = _costs(rig, _write(folder / name, records), len(records))
            whole = own.cpu_seconds / plain.cpu_seconds
            rest = (own.cpu_seconds - start.cpu_seconds) / (
                plain.cpu_seconds - plain_start.cpu_seconds
            )
            print_row(what, f"{len(records):,}", own, plain, f"{whole:.1f}", f"{rest:.1f}")

        for kind, records in kinds.items():
            for suffix, format in FORMATS.items():
                if suffix in FROM_CSV and kind != "events":
                    continue  # Unpacking and decoding are the same for every kind.
                rows = records[:SHEET_ROWS] if suffix == ".xlsx" else records
                compare(f"{kind.title()}, {format}", kind + suffix, rows)
        compare("Events, CSV, shuffled", "events.csv", samples.timed_events(EVENTS, shuffled=True))


def _write(path: Path, records: list[InputRecord]) -> Path:
    if convert := FROM_CSV.get(path.suffix):
        path.write_bytes(convert(path.with_suffix(".csv").read_bytes()))
        return path
    return samples.write(path, records)


def _costs(rig: Rig, path: Path, rows: int) -> tuple[Cost, Cost]:
    """With Palate, and with the plain script."""
    deployment, kind = rig.deployment, path.stem
    before = deployment.published(kind)
    rig.redis.flushall()  # Otherwise a file that was seen before would not be sent.
    own = cost_of(deployment, *PALATE, "import", kind, path)
    target = deployment.settings["kafka_url"], deployment.topic(kind), KEY_FIELDS[kind]
    plain = cost_of(deployment, sys.executable, PLAIN_IMPORT, *target, path)
    assert deployment.published(kind) == before + 2 * rows
    return own, plain
