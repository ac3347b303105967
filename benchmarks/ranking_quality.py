"""How well each ranking foresees likes, and what each of the blend's signals adds.

python -m benchmarks.ranking_quality [--ablation] [--validation] [--targets N]
"""

import argparse
from typing import TypeVar

import msgspec

from benchmarks.tables import print_head, print_row
from benchmarks.workload import DATA
from palate.recommend.betas import Betas
from palate.recommend.evaluation.evaluate import Report, evaluate
from palate.recommend.evaluation.log import TARGETS, TEST_SLICE
from palate.recommend.evaluation.metrics import Estimate, Quality
from palate.recommend.features import SIGNALS
from palate.recommend.options import BlendOptions, ContentOptions
from palate.records import Event, Item

SETS = ("movielens", "deskdrop")

Record = TypeVar("Record")


def records(name: str, part: str, kind: type[Record]) -> list[Record]:
    path = DATA / "recs" / name / f"{part}.jsonl"
    if not path.is_file():
        raise SystemExit(f"{path} is missing: set PALATE_DATA to the folder of public data sets")
    return msgspec.json.Decoder(kind).decode_lines(path.read_bytes())


def cell(figure: Estimate | None) -> str:
    return f"{figure.value:.3f} ± {figure.high - figure.value:.3f}" if figure else ""


def print_quality(name: str, quality: Quality) -> None:
    print_row(name, *map(cell, msgspec.structs.astuple(quality)))


def run(items: list[Item], events: list[Event], options: BlendOptions, targets: int) -> Report:
    return evaluate(items, events, Betas(), ContentOptions(), options, targets=targets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablation", action="store_true", help="also switch each signal off")
    parser.add_argument("--validation", action="store_true", help="leave out the last fifth")
    parser.add_argument("--targets", type=int, default=TARGETS, help="most likes to score")
    arguments = parser.parse_args()

    for name in SETS:
        items, events = records(name, "items", Item), records(name, "events", Event)
        if arguments.validation:
            events = events[: int(TEST_SLICE[0] * len(events))]
        report = run(items, events, BlendOptions(), arguments.targets)
        print(f"\n{name}: {report.targets} targets, {report.cold_targets} cold, ", end="")
        print(f"{report.users} users; trending half-life {report.trending_half_life} likes")
        columns = "Ranking", "HR@10", "NDCG@10", "Cold NDCG@10", "Coverage"
        print_head(f"weights: {report.weights}", *columns)
        for ranking, quality in report.rankings.items():
            print_quality(ranking, quality)
        if arguments.ablation:
            variants = {signal: BlendOptions(pinned_weights={signal: 0}) for signal in SIGNALS}
            for signal, options in (variants | {"diversity": BlendOptions(diversity=0)}).items():
                report = run(items, events, options, arguments.targets)
                print_quality(f"blend without {signal}", report.rankings["blend"])


if __name__ == "__main__":
    main()
