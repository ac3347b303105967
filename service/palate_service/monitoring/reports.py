"""A report as Prometheus gauges."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from palate.reports.report import DEFAULT_DAYS, Report

ROW_GAUGES = {
    "users": "Users who were shown a list or credited to one",
    "impressions": "Lists shown",
    "clicks": "Credited clicks",
    "purchases": "Credited purchases",
    "revenue": "Credited revenue",
    "coverage": "Share of the catalog that was shown",
}


def exposition(report: Report) -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"palate_{name}", meaning, labels, registry=registry)

    window = f", in the last {DEFAULT_DAYS} days"
    for name, meaning in ROW_GAUGES.items():
        by_row = gauge(f"report_{name}", meaning + window, "scenario", "variant")
        for row in report.rows:
            by_row.labels(row.scenario, row.variant or "").set(getattr(row, name) or 0)
    unknown = report.unknown_list_id
    gauge("report_unknown_list_ids", "Events counted apart for their list_id" + window).set(
        unknown.impressions + unknown.clicks + unknown.purchases
    )

    lifts = gauge("experiment_lift", "In clicks for each user", "scenario", "variant", "bound")
    mismatch = gauge("experiment_split_mismatch", "1 if the split is not the shares'", "scenario")
    for experiment in report.experiments:
        mismatch.labels(experiment.scenario).set(experiment.split_mismatch)
        for result in experiment.variants:
            for bound in ("estimate", "low", "high") if result.lift else ():
                if (value := getattr(result.lift, bound)) is not None:
                    lifts.labels(experiment.scenario, result.variant, bound).set(value)
    return generate_latest(registry)
