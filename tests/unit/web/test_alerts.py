"""The alert rules, against the metrics that a worker has and the signals that the manual names."""

import re
from pathlib import Path

import yaml

from palate_service.monitoring.metrics import Metrics

ROOT = Path(__file__).parents[3]
METRIC = re.compile(r"\bpalate_\w+")
(GROUP,) = yaml.safe_load((ROOT / "examples" / "alerts.yml").read_text())["groups"]
ALERTED = {name for rule in GROUP["rules"] for name in METRIC.findall(rule["expr"])}


def test_every_metric_in_a_rule_exists():
    families = Metrics().registry.collect()
    assert {f.name + "_total" * (f.type == "counter") for f in families} >= ALERTED


def test_every_signal_to_watch_has_a_rule():
    watching = (ROOT / "docs" / "operations.md").read_text().split("## Watching")[1]
    signals = set(METRIC.findall(watching.split("\n## ")[0]))
    assert signals and signals <= ALERTED
