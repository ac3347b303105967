"""The blend's throughput beside the last release's, each measured by its own benchmark in turn."""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.service.reports import SIZES
from benchmarks.service.rig import ROOT
from benchmarks.tables import print_head, print_row
from benchmarks.workload import DATA
from tests.harness.deployment import environment

RELEASE = "971e085"
ROUNDS = 3
# Both checkouts have these functions, and the same workload.
MEASURE = """
from benchmarks.service import rig, throughput
with rig.servers() as servers:
    print(throughput.palate(servers, {size}, "blend").warm.per_cpu_second)
"""


def release() -> None:
    caption = f"Lists per CPU-second under `blend`: the median of {ROUNDS} rounds, and the range."
    print_head(caption, "Items", RELEASE, "This checkout", "Share")
    with TemporaryDirectory() as folder:
        released = _installed(RELEASE, Path(folder))
        for size in SIZES:
            rounds = [(_rate(released, size), _rate(ROOT, size)) for _ in range(ROUNDS)]
            then, now = zip(*rounds, strict=True)
            cells = (f"{median(x):,.0f} ({min(x):,.0f} to {max(x):,.0f})" for x in (then, now))
            print_row(f"{size:,}", *cells, f"{median(now) / median(then):.0%}")


def _installed(commit: str, folder: Path) -> Path:
    for command in (
        ["git", "clone", "--quiet", "--no-checkout", str(ROOT), "."],
        ["git", "checkout", "--quiet", commit],
        ["make", f"PYTHON={sys.executable}", ".venv/installed-bench", "install"],
    ):
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return folder


def _rate(checkout: Path, size: int) -> float:
    command = checkout / ".venv" / "bin" / "python", "-c", MEASURE.format(size=size)
    env = environment() | {"PALATE_DATA": str(DATA.resolve())}
    return float(subprocess.check_output(command, cwd=checkout, env=env))
