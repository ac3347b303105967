"""A year of reports and experiments, with traffic on every day."""

import time
from itertools import product, repeat

from msgspec.json import encode

from benchmarks.service.features.meters import Figures, WorkerMeter, print_sizes
from benchmarks.service.impressions import EXPERIMENT, impression
from benchmarks.service.rig import Rig, Servers
from palate.reports.days import MAX_DAYS
from palate.times import DAY_SECONDS

SIZES = (10, 100)


def reports(servers: Servers) -> None:
    sizes = {f"{size} scenarios": size for size in SIZES}
    print_sizes(servers, "A year of reports on scenarios with two variants.", sizes, _figures)


def _figures(rig: Rig, size: int) -> Figures:
    meter, now = WorkerMeter(rig), time.time()
    meter.start()
    for number in range(size):
        meter.ask(f"/v1/scenarios/s{number}", encode(EXPERIMENT), "PUT")
    shown = [
        impression(f"u{day}", [str(day)], f"s{number}", variant, now - day * DAY_SECONDS)
        for day, number, variant in product(range(MAX_DAYS), range(size), "ab")
    ]
    yield "Topics: an impression, to its report", meter.drained("events", shown)
    for query in ("days=30", "days=365", "days=365&by=day&scenario=s0"):
        yield f"HTTP: `{query}`", meter.each(repeat((f"/v1/reports?{query}",)))
    yield "HTTP: `days=365&by=day`", meter.once("/v1/reports?days=365&by=day")
    yield "HTTP: `/metrics`", meter.each(repeat(("/metrics",)))
    yield "Command: `report --days 365`", meter.command("report", "--days", 365)
    yield "Command: the same, `--by day`", meter.command("report", "--days", 365, "--by", "day")
