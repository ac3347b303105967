"""The commands that need no servers, from start to exit."""

from collections.abc import Iterable

from benchmarks import workload
from benchmarks.service.features import samples
from benchmarks.service.features.meters import COSTS, cost_of
from benchmarks.service.rig import Servers
from benchmarks.tables import print_head, print_row
from palate.records import InputRecord
from tests.harness.deployment import PALATE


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
