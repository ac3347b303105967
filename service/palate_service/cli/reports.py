"""Evaluation reports as text."""

from typing import TYPE_CHECKING

import msgspec

from palate_service.cli.common import print_table

if TYPE_CHECKING:
    from palate.classify.evaluation import Report as TaggingReport
    from palate.recommend.evaluation.evaluate import Report as RankingReport
    from palate.recommend.evaluation.metrics import Estimate
    from palate.recommend.evaluation.tune import Tuning

MATRIX_LABELS = 10  # with more, the matrix is too wide to read
SHOWN_CONFUSIONS = 20


def print_rankings(report: "RankingReport") -> None:
    print(
        f"{report.targets:,} likes by {report.users:,} users, {report.cold_targets:,} of them of "
        f"cold items, from {report.events:,} events on {report.items:,} items. "
        "Brackets hold 95% confidence intervals.\n"
    )
    columns = ["Ranking", f"HR@{report.k}", f"NDCG@{report.k}", "Cold NDCG", "Coverage"]
    rows = [
        (name, *map(_estimate, (q.hit_rate, q.ndcg, q.cold_ndcg, q.coverage)))
        for name, q in report.rankings.items()
    ]
    print_table(columns, rows)
    print(f"\nTrending halves every {report.trending_half_life:,} likes, as suited earlier data.")


def print_tuning(tuning: "Tuning") -> None:
    """Valid TOML, so that the whole output can be pasted."""
    print(f"# The best of {tuning.tried} settings between 60% and 80% of the log. On the last 20%:")
    print(f"# NDCG {_estimate(tuning.current_quality.ndcg)} with the current settings,")
    print(f"# NDCG {_estimate(tuning.best_quality.ndcg)} with these.")
    if tuning.gain.low <= 0:
        print("# That is no clear gain, so the current settings will do.")
    for name, value in msgspec.structs.asdict(tuning.best).items():
        if name == "alpha" or name.startswith("beta_"):
            print(f"{name} = {value}")


def print_tagging(report: "TaggingReport") -> None:
    print(f"Error: {report.error:.2%} ({report.errors:,} of {report.examples:,})")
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
    labels, confusion = list(report.labels), report.confusion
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
