"""The settings of one model, which may change while it runs."""

import math
from typing import Annotated

from msgspec import Meta, Struct

from palate.classify.options import Confidence
from palate.records import ModelName
from palate.times import DAY_SECONDS
from palate.where.syntax import parse

LabelName = Annotated[str, Meta(min_length=1, max_length=256)]


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """Gives a label to the messages whose fields meet a condition, whatever the model says."""

    where: str
    label: LabelName

    def __post_init__(self) -> None:
        condition = parse(self.where)
        for position in (*condition.params.values(), *condition.item_names.values()):
            condition.refuse("a rule can name only the message's fields and `text`", position)


class ModelSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How one model learns and tags."""

    base: Annotated[
        ModelName | None, Meta(description="A model whose examples this one learns too")
    ] = None
    multi_label: Annotated[
        bool,
        Meta(description="Whether a message may have several labels"),
    ] = False
    max_age_days: Annotated[
        Annotated[float, Meta(gt=0, le=36_500)] | None,
        Meta(description="Older labels stop counting"),
    ] = None
    thresholds: Annotated[
        dict[LabelName, Confidence],
        Meta(max_length=10_000, description="The confidence from which each label is sure"),
    ] = {}
    rules: Annotated[
        tuple[Rule, ...], Meta(max_length=100, description="The first that holds gives the label")
    ] = ()

    def cutoff(self, now: float) -> float:
        """The time before which labels have expired.

        It moves in steps of at most an hour, so that workers agree and seldom need to calibrate.
        """
        if self.max_age_days is None:
            return -math.inf
        age = self.max_age_days * DAY_SECONDS
        step = max(1, min(3600, age // 100))
        return now // step * step - age
