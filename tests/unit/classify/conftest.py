import json

import pytest

from palate.classify.options import TaggerOptions
from palate.classify.tagger import Tagger
from palate.records import Label


@pytest.fixture(scope="session")
def taught():
    """Makes a trained tagger from labels."""

    def teach(labels, **options):
        tagger = Tagger(TaggerOptions(**options))
        assert tagger.apply([(n, label.key, label) for n, label in enumerate(labels)]) == {}
        while not tagger.trained:
            tagger.train_step()
        return tagger

    return teach


@pytest.fixture(scope="session")
def public(data):
    """Reads the training part of a public set."""

    def read(name):
        lines = (data / "text" / name / "train.jsonl").read_bytes().splitlines()
        return [Label(n, row["label"], row["text"]) for n, row in enumerate(map(json.loads, lines))]

    return read
