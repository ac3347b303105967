"""Every benchmark, or the named ones: `python -m benchmarks [NAME[=SIZE] ...]`.

Each runs Palate beside its baselines and prints Markdown. Run them on an otherwise idle machine.
"""

import argparse
import subprocess
import sys

from benchmarks.service import reports
from benchmarks.service.features import features
from benchmarks.service.importing import importing
from benchmarks.service.impressions import impressions
from benchmarks.service.rebuilding import rebuilding
from benchmarks.service.refreshing import refreshing
from benchmarks.service.release import release
from benchmarks.service.rig import servers
from benchmarks.service.serving import serving
from benchmarks.service.sharing import sharing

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
    "importing": importing,
    "impressions": impressions,
}
# These also go by NAME=SIZE.
SIZED = {"serving": serving, "sharing": sharing, "refreshing": refreshing, "rebuilding": rebuilding}


def main() -> None:
    every = ["release", *ON_SERVERS, *SIZED, *IN_THE_LIBRARY]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(every))
    names = {
        name: size
        for name, _, size in (n.partition("=") for n in parser.parse_args().names or every)
    }
    if unknown := set(names) - set(every):
        parser.error(f"there is no benchmark {min(unknown)}: choose from {', '.join(every)}")
    if any(size and not (name in SIZED and size.isdecimal()) for name, size in names.items()):
        parser.error(f"a size is a whole number, and only these take one: {', '.join(SIZED)}")
    for name, size in names.items():
        print(f"\n## {name}\n", flush=True)
        if name == "release":
            release()
        elif name in IN_THE_LIBRARY:
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
        else:
            with servers() as running:
                (ON_SERVERS | SIZED)[name](running, *[int(size)] if size else [])


if __name__ == "__main__":
    main()
