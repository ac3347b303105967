"""The manual's pages on HTTP and the topics, against the code."""

import re
from pathlib import Path

import msgspec

from palate.records import Event, Item, Label, Recommendations, Tag
from palate_service.monitoring.metrics import Metrics
from palate_service.web.openapi import openapi_document

DOCS = Path(__file__).parents[3] / "docs"
HTTP = (DOCS / "http.md").read_text()


def test_it_lists_exactly_the_routes():
    paths = openapi_document()["paths"]
    routes = {(method.upper(), path) for path in paths for method in paths[path]}
    assert set(re.findall(r"^\| `([A-Z]+) (/\S+)`", HTTP, re.MULTILINE)) == routes


def test_it_lists_exactly_the_metrics():
    names = {f.name for f in Metrics().registry.collect() if f.name.startswith("palate_")}
    assert set(re.findall(r"^\| `(palate_\w+?)(?:_total)?`", HTTP, re.MULTILINE)) == names


def test_its_sample_records_are_valid_and_have_no_unknown_field():
    samples = re.findall(r"```json\n(.*?)```", (DOCS / "topics.md").read_text(), re.DOTALL)
    for sample, kind in zip(samples, [Item, Event, Recommendations, Label, Tag], strict=True):
        record = msgspec.json.decode(sample, type=kind)
        assert msgspec.to_builtins(record) == msgspec.json.decode(sample)
