import pytest

from benchmarks.tagging_quality import labels
from palate.classify.options import TaggerOptions
from palate.classify.tagger import Tagger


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
    return lambda name: labels(name, "train")
