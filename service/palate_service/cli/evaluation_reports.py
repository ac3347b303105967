"""Evaluation reports as text and as plots."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from palate_service.cli.common import print_table
from palate_service.errors import UserError

if TYPE_CHECKING:
    from palate.classify.evaluation import Report as TaggingReport
    from palate.recommend.evaluation.evaluate import Report as RankingReport
    from palate.recommend.evaluation.evaluate import Scores
    from palate.recommend.evaluation.metrics import Estimate
    from palate.recommend.evaluation.tune import Tuning

MATRIX_LABELS = 10  # with more, the matrix is too wide to read
SHOWN_CONFUSIONS = 20
NAMED_LABELS = 20  # with more, a plot's axes leave out their names
NO_TIMES = (
    "The log has no times, so its visits are unknown. Events are taken in the file's order, and "
    "only `basket_id` keeps one order's lines from predicting each other."
)


def print_rankings(report: "RankingReport") -> None:
    print(
        f"{report.events:,} events on {report.items:,} items. "
        "Brackets hold 95% confidence intervals."
    )
    if not report.next_visit:
        print("Too few users come back to score their visits." if report.has_times else NO_TIMES)
    columns = ["Ranking", f"HR@{report.k}", f"NDCG@{report.k}", "Cold NDCG", "Coverage"]
    for title, scores in _tables(report).items():
        print(
            f"\n{title}: {scores.targets:,} targets of {scores.users:,} users, "
            f"{scores.cold_targets:,} of them cold. "
            f"Trending halves every {scores.trending_half_life:,} likes, as suited earlier data."
        )
        rows = [
            (name, *map(_estimate, (q.hit_rate, q.ndcg, q.cold_ndcg, q.coverage)))
            for name, q in scores.rankings.items()
        ]
        print_table(columns, rows)


def _tables(report: "RankingReport") -> dict[str, "Scores"]:
    longest = "Next visit" if report.next_visit else "Next event"
    tables = {
        "Next event": report,
        "Next visit": report.next_visit,
        f"{longest}, with repeats allowed": report.with_repeats,
    }
    return {title: scores for title, scores in tables.items() if scores}


def print_tuning(tuning: "Tuning") -> None:
    """Valid TOML, so that the whole output can be pasted."""
    if not tuning.has_times:
        print(f"# {NO_TIMES}")
    print(f"# The best of {tuning.tried} settings between 60% and 80% of the log.")
    print(f"# For the {tuning.horizon.replace('_', ' ')}, on the last 20%:")
    print(f"# NDCG {_estimate(tuning.current_quality.ndcg)} with the current settings,")
    print(f"# NDCG {_estimate(tuning.best_quality.ndcg)} with these.")
    if tuning.gain.low <= 0:
        print("# That is no clear gain, so the current settings will do.")
    for name, value in msgspec.structs.asdict(tuning.best).items():
        if name == "alpha" or name.startswith("beta_"):
            print(f"{name} = {value}")


def print_tagging(report: "TaggingReport") -> None:
    print(f"Error: {report.error:.2%} ({report.errors:,} of {report.examples:,})")
    print(f"Micro-F1: {report.micro_f1:.3f}")
    print(f"Sure: {report.sure.answers:,} answers, {_share(report.sure.accuracy)} right")
    print(
        f"At 0.99 or more: {report.at_99.answers:,} answers, {_share(report.at_99.accuracy)} right"
    )
    print(f"Expected calibration error: {report.expected_calibration_error:.2%}\n")
    rows = [
        (label, f"{found.examples:,}", _share(found.precision), _share(found.recall))
        for label, found in report.labels.items()
    ]
    print_table(["Label", "Examples", "Precision", "Recall"], rows)
    print()
    _print_confusion(report)
    print()
    rows = [
        (f"{b.low:.1f} to {b.high:.1f}", f"{b.answers:,}", _share(b.confidence), _share(b.accuracy))
        for b in report.calibration
        if b.answers
    ]
    print_table(["Confidence", "Answers", "Claimed", "Right"], rows, "Calibration")


def _print_confusion(report: "TaggingReport") -> None:
    labels, confusion = list(report.confusion), report.confusion
    if len(labels) <= MATRIX_LABELS:
        rows = [
            (right, *(given.get(label, 0) for label in labels))
            for right, given in confusion.items()
        ]
        print_table(["Is \\ tagged", *labels], rows, "Confusion")
        return
    mistakes = [
        (right, given, count)
        for right, answers in confusion.items()
        for given, count in answers.items()
        if given != right
    ]
    mistakes.sort(key=lambda mistake: -mistake[2])
    title = "The commonest confusions (--json has the whole matrix)"
    print_table(["Is", "Tagged", "Times"], mistakes[:SHOWN_CONFUSIONS], title)


def _estimate(estimate: "Estimate | None") -> str:
    return f"{estimate.value:.3f} [{estimate.low:.3f}, {estimate.high:.3f}]" if estimate else "-"


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def check_plot(path: Path | None) -> None:
    """Refuse before the evaluation rather than after it."""
    if path is None:
        return
    if not find_spec("matplotlib"):
        raise UserError("--plot needs matplotlib. Run: pip install matplotlib")
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise UserError("--plot takes a .png, .svg or .pdf file in a folder that exists.")


def draw_rankings(report: "RankingReport", path: Path) -> None:
    titles = {
        "hit_rate": f"HR@{report.k}",
        "ndcg": f"NDCG@{report.k}",
        "cold_ndcg": "Cold NDCG",
        "coverage": "Coverage",
    }
    tables = _tables(report)
    with _panels(len(titles), path, len(tables)) as panels:
        cells = product(tables.items(), titles.items())
        for panel, ((table, scores), (measure, title)) in zip(panels, cells, strict=True):
            panel.set_title(f"{table}\n{title}")
            panel.tick_params("x", labelrotation=30)
            for name, quality in scores.rankings.items():
                if found := getattr(quality, measure):
                    spread = [[found.value - found.low], [found.high - found.value]]
                    panel.bar(name, found.value, yerr=spread, capsize=4)


def draw_tagging(report: "TaggingReport", path: Path) -> None:
    import numpy as np

    labels = list(report.confusion)
    counts = np.array([[report.confusion.get(a, {}).get(b, 0) for b in labels] for a in labels])
    bins = [found for found in report.calibration if found.answers]
    with _panels(2, path) as (confusion, calibration):
        confusion.imshow(counts / np.maximum(1, counts.sum(axis=1, keepdims=True)), cmap="Blues")
        confusion.set(title="Confusion", xlabel="Tagged", ylabel="Is")
        if len(labels) <= NAMED_LABELS:
            confusion.set_xticks(range(len(labels)), labels, rotation=90, parse_math=False)
            confusion.set_yticks(range(len(labels)), labels, parse_math=False)
        calibration.plot([0, 1], [0, 1], color="lightgrey")
        calibration.plot([b.confidence for b in bins], [b.accuracy for b in bins], marker="o")
        calibration.set(title="Calibration", xlabel="Confidence", ylabel="Share right")


@contextmanager
def _panels(count: int, path: Path, rows: int = 1) -> Iterator[Any]:
    from matplotlib.figure import Figure

    figure = Figure((4 * count, 4 * rows), layout="constrained")
    yield figure.subplots(rows, count).flat
    try:
        figure.savefig(path)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}") from None
