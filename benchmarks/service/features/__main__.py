"""Some of the `features` benchmark: `python -m benchmarks.service.features PART ...`."""

import argparse

from benchmarks.service.features import PARTS
from benchmarks.service.rig import servers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="+", choices=PARTS)
names = parser.parse_args().names
with servers() as running:
    for name in names:
        PARTS[name](running)
