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
        int,
        Meta(ge=1, description="Examples that a sure tag needs of its label, and of the others"),
    ] = 10
    max_labels: Annotated[
        int, Meta(ge=2, le=10_000, description="Most distinct labels in a model")
    ] = 1000
    max_models: Annotated[int, Meta(ge=1, description="Most models")] = 100
    # The upper bounds keep every count within 32 bits.
    max_model_megabytes: Annotated[
        float, Meta(gt=0, le=400, description="Examples that a model counts; the newest are kept")
    ] = 32.0
    max_text_characters: Annotated[
        int, Meta(ge=2, le=10_000_000, description="A longer message is read at its two ends")
    ] = 100_000

    def threshold(self, model: str, label: str) -> float | None:
        """The label's entry in `sure_confidence_by_label`, if it has one."""
        by_label = self.sure_confidence_by_label
        return by_label.get(f"{model}:{label}", by_label.get(label))
