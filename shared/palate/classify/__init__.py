"""Naive Bayes tagging. `Classifier` is the short way in; `tagger.Tagger` holds named models."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from palate.classify.classifier import Classifier

__all__ = ["Classifier"]


def __getattr__(name: str) -> object:
    # Imported on demand, so that reading the options does not load numpy.
    if name == "Classifier":
        from palate.classify.classifier import Classifier

        return Classifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
