"""The commands that read files, from start to exit."""

import sys
from collections.abc import Iterable

from benchmarks import workload
from benchmarks.service.features import samples
from benchmarks.service.features.meters import COSTS, Cost, cost_of
from benchmarks.service.rig import ROOT, Rig, Servers
from benchmarks.tables import print_head, print_row
from palate.records import Event, InputRecord, Message
from tests.harness.deployment import PALATE

EVENTS = 30_000
ITEMS = 6_000
LABELS = 10_000
KEY_FIELDS = {"items": "item_id", "events": "user_id"}
PLAIN_IMPORT = ROOT / "benchmarks" / "baselines" / "plain_import.py"


def imports(servers: Servers) -> None:
    columns = "Rows", "Palate", "Plain script", "Palate, 10× the rows", "Plain script"
    print_head(f"`palate import`. {COSTS}", "File", *columns, "CPU, × the script's")
    logs = [samples.timed_events(size) for size in (EVENTS, 10 * EVENTS)]
    shuffled = [samples.timed_events(size, shuffled=True) for size in (EVENTS, 10 * EVENTS)]
    labels = [samples.queries(size) for size in (LABELS, 10 * LABELS)]
    messages = [[Message(x.message_id, x.text) for x in each] for each in labels]
    items = [list(samples.tagged_items(size)) for size in (ITEMS, 10 * ITEMS)]
    with servers.rig() as rig:
        for what, name, both in (
            ("Items, CSV", "items.csv", items),
            ("Items, JSON Lines", "items.jsonl", items),
            ("Events, CSV", "events.csv", logs),
            ("Events, CSV, shuffled", "events.csv", shuffled),
            ("Events, JSON Lines", "events.jsonl", logs),
            ("Events, JSON Lines, shuffled", "events.jsonl", shuffled),
            ("Events, gzipped CSV", "events.gz", logs),
            ("Events, a JSON array", "events.json", logs),
            ("Events, Parquet", "events.parquet", logs),
            ("Events, xlsx", "events.xlsx", logs),
            ("Labels, CSV", "labels.csv", labels),
            ("Messages, CSV", "messages.csv", messages),
        ):
            first, (own, plain) = (_import(rig, name, records) for records in both)
            ratio = f"{own.cpu_seconds / plain.cpu_seconds:.1f}"
            print_row(what, f"{len(both[0]):,}", *first, own, plain, ratio)
        small, large = (_import_grown(rig, log) for log in logs)
        print_row(
            "Events, CSV, grown by 1% since its import", f"{EVENTS:,}", small, "", large, "", ""
        )


def _import(rig: Rig, name: str, records: list[InputRecord]) -> tuple[Cost, Cost]:
    """The cost with Palate and with the plain script."""
    deployment = rig.deployment
    path = samples.write(deployment.folder / name, records)
    kind, before = path.stem, deployment.published(path.stem)
    rig.redis.flushall()  # Otherwise a log that was seen before would not be sent.
    own = cost_of(deployment, *PALATE, "import", kind, path)
    target = deployment.settings["kafka_url"], deployment.topic(kind)
    key_field = KEY_FIELDS.get(kind, "message_id")
    plain = cost_of(deployment, sys.executable, PLAIN_IMPORT, *target, key_field, path)
    assert deployment.published(kind) == before + 2 * len(records)
    return own, plain


def _import_grown(rig: Rig, log: list[Event]) -> Cost:
    deployment, known = rig.deployment, len(log) * 99 // 100
    path, before = deployment.folder / "events.csv", deployment.published("events")
    rig.redis.flushall()
    deployment.run("import", "events", samples.write(path, log[:known]))
    cost = cost_of(deployment, *PALATE, "import", "events", samples.write(path, log))
    assert deployment.published("events") == before + len(log)
    return cost


def offline(servers: Servers) -> None:
    print_head(f"Commands that need no servers. {COSTS}", "Command", "Input", "Cost", "At 10×")
    with servers.rig() as rig:

        def file(name: str, records: Iterable[InputRecord]) -> str:
            return samples.write(rig.deployment.folder / name, records).name

        def time_both(command: str, size: str, inputs: list[list[object]]) -> None:
            costs = (cost_of(rig.deployment, *PALATE, *command.split(), *x) for x in inputs)
            print_row(f"`{command}`", size, *costs)

        catalog = file("items.csv", workload.items(10_000))
        logs = [
            ["--items", catalog, "--events", file(f"log{size}.csv", samples.timed_events(size))]
            for size in (5_000, 50_000)
        ]
        catalogs = [["--items", file(f"{n}.csv", workload.items(n))] for n in (3_000, 30_000)]
        labels = [["--train", file(f"labels{n}.csv", samples.queries(n))] for n in (900, 9_000)]
        time_both("evaluate recommendations", "5,000 events on 10,000 items", logs)
        time_both("export recommendations", "5,000 events on 10,000 items", logs)
        time_both("export similar", "3,000 items", catalogs)
        time_both("evaluate tags", "900 queries with 77 labels", labels)
