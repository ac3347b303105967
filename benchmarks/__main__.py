"""Every benchmark, or the named ones: `python -m benchmarks [NAME ...]`.

Each runs Palate beside its baselines and prints Markdown. Run them on an otherwise idle machine.
"""

import argparse
import subprocess
import sys

from benchmarks.service import reports
from benchmarks.service.features import features
from benchmarks.service.impressions import impressions
from benchmarks.service.refreshing import refreshing
from benchmarks.service.rig import servers

IN_THE_LIBRARY = (
    "scoring",
    "lists",
    "tagging_speed",
    "ranking_quality",
    "tagging_quality",
    "experiments",
    "feedback",
)
ON_SERVERS = {
    "throughput": reports.throughput,
    "latency": reports.latency,
    "scale": reports.scale,
    "service_quality": reports.service_quality,
    "features": features,
    "impressions": impressions,
    "refreshing": refreshing,
}


def main() -> None:
    every = [*ON_SERVERS, *IN_THE_LIBRARY]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(every))
    names = parser.parse_args().names or every
    if unknown := set(names) - set(every):
        parser.error(f"there is no benchmark {min(unknown)}: choose from {', '.join(every)}")
    for name in names:
        print(f"\n## {name}\n", flush=True)
        if name in IN_THE_LIBRARY:
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
        else:
            with servers() as running:
                ON_SERVERS[name](running)


if __name__ == "__main__":
    main()
