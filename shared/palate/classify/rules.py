"""Allow and deny rules: labels that a message gets from its fields alone."""

from collections.abc import Sequence

from palate.classify.settings import Rule
from palate.records import Message, Tag
from palate.where.evaluation import matches
from palate.where.syntax import parse


def tags_by_rule(
    rules: Sequence[Rule], messages: Sequence[Message], multi_label: bool
) -> dict[int, Tag]:
    """The tags of the messages that some rule holds for, by position. The first rule wins."""
    records = [{"text": message.text} | (message.fields or {}) for message in messages]
    tags: dict[int, Tag] = {}
    for number, rule in enumerate(rules, 1):
        reason, scores = f"rule {number}: {rule.where}", {rule.label: 1.0}
        labels = [rule.label] if multi_label else None
        for at in matches(parse(rule.where), records).nonzero()[0].tolist():
            ids = messages[at].message_id, messages[at].model
            tags.setdefault(at, Tag(*ids, rule.label, 1.0, True, scores, [], reason, labels))
    return tags
