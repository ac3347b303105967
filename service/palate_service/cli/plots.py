"""Evaluation reports as pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from palate_service.errors import UserError

if TYPE_CHECKING:
    from palate.classify.evaluation import Report as TaggingReport
    from palate.recommend.evaluation.evaluate import Report as RankingReport

NAMED_LABELS = 20


def check(path: Path | None) -> None:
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
    with _panels(len(titles), path) as panels:
        for panel, (measure, title) in zip(panels, titles.items(), strict=True):
            panel.set_title(title)
            for name, quality in report.rankings.items():
                if found := getattr(quality, measure):
                    spread = [[found.value - found.low], [found.high - found.value]]
                    panel.bar(name, found.value, yerr=spread, capsize=4)


def draw_tagging(report: "TaggingReport", path: Path) -> None:
    labels = list(report.labels)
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
def _panels(count: int, path: Path) -> Iterator[Any]:
    from matplotlib.figure import Figure

    figure = Figure((4 * count, 4), layout="constrained")
    yield figure.subplots(1, count)
    try:
        figure.savefig(path)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}") from None
