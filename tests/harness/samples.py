"""The demo's sample, and files of JSON Lines."""

import json
from importlib.resources import files

SAMPLE = files("palate_service.demo") / "sample"


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


BOOKS = json_lines(SAMPLE / "books.jsonl")
LABELS = json_lines(SAMPLE / "labels.jsonl")
