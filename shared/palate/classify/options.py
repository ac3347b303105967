"""The settings of tagging."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Confidence = Annotated[float, Meta(ge=0, le=1)]


class TaggerOptions(Struct, frozen=True, kw_only=True):
    tagger: Annotated[
        Literal["bayes", "classic"],
        Meta(description="Tagging scheme; `classic` is a weak reference"),
    ] = "bayes"
    sure_confidence: Annotated[
        Confidence, Meta(description="A tag is sure from this confidence up")
    ] = 0.9
    sure_confidence_by_label: Annotated[
        dict[str, Confidence],
        Meta(description="Thresholds that replace it, as `spam=0.99` or `MODEL:spam=0.99`"),
    ] = {}
    sure_min_examples: Annotated[
        int, Meta(ge=1, description="Examples that the two likeliest labels need for a sure tag")
    ] = 10
    max_labels: Annotated[int, Meta(ge=2, description="Most distinct labels in a model")] = 1000
    max_models: Annotated[int, Meta(ge=1, description="Most models")] = 100
    max_model_megabytes: Annotated[
        float, Meta(gt=0, le=1000, description="Text that a model learns from; the newest is kept")
    ] = 8.0
