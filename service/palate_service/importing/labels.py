"""What to know of a file's labels before sending any: which would be refused, or look wrong."""

import re
from collections.abc import Iterable, Sequence

from palate.classify.labels import names_of, similar_label
from palate.classify.options import TaggerOptions
from palate.records import Label
from palate_service.errors import UserError
from palate_service.store.workers import WorkerReport


def doubts_about(
    labels: Iterable[Label], workers: Sequence[WorkerReport], options: TaggerOptions
) -> list[str]:
    """A sentence for each new name that may be a mistake. Raises if workers would refuse one."""
    limits = workers[0].settings if workers else {}
    most_labels = limits.get("max_labels", options.max_labels)
    most_models = limits.get("max_models", options.max_models)
    known = {model: set(counts) for w in workers for model, counts in w.models.items()}
    new: list[tuple[str, str]] = []
    for model, names in dict.fromkeys((label.model, names_of(label)) for label in labels):
        if model not in known and len(known) >= most_models:
            raise UserError(f"There is no room for the model {model}: max_models is {most_models}.")
        if len(names) != 1 and workers and model not in workers[0].multi_label:
            raise UserError(
                f"A row has {len(names)} labels, so nothing was sent. "
                f"To allow that, first set `multi_label` on the model {model}."
            )
        own = known.setdefault(model, set())
        new += [(model, name) for name in names if name not in own]
        own.update(names)
        if new and new[-1][0] == model and len(own) > most_labels:
            raise UserError(
                f"With {new[-1][1]!r:.60}, the model {model} would have over {most_labels} labels, "
                "so nothing was sent. Check the column of labels, or raise max_labels."
            )
    doubts = []
    for model, name in new:
        if similar := similar_label(name, known[model] - {name}):
            doubts.append(
                f"The labels {min(name, similar)!r} and {max(name, similar)!r} are alike."
            )
        elif known[model] & {*re.split(r"\s*[,;]\s*", name)} - {name}:
            doubts.append(f"The label {name!r} looks like several: see --map labels=COLUMN.")
    return list(dict.fromkeys(doubts))
