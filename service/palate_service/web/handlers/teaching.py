"""Labels as HTTP takes them: perhaps by id alone, and refused at once if they do not fit."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from palate.classify.labels import names_of, similar_label
from palate.moderation.history import in_force
from palate.records import InvalidRecord, Label, Review
from palate_service.web.backend import Backend
from palate_service.web.schemas import HttpError

MAX_BY_ID = 100  # each may bring a megabyte of text


class GivenLabel(Label):
    """A label. It needs no `text` if its message is in the review queue or already has a label."""

    text: str | None = None  # type: ignore[assignment]
    allow_similar: Annotated[
        bool, Meta(description="Let this request add labels such as `Spam` beside `spam`")
    ] = False


async def completed(backend: Backend, given: Sequence[GivenLabel]) -> list[Label]:
    """The labels as the topic holds them, each with its message's text."""
    by_id = [label for label in given if label.text is None]
    if len(by_id) > MAX_BY_ID:
        raise InvalidRecord(f"at most {MAX_BY_ID} labels of a request may have no `text`")
    messages = await _messages(backend, by_id) if by_id else {}
    labels = []
    for one in given:
        label = Label(*(getattr(one, name) for name in Label.__struct_fields__))
        if one.text is None:
            if not (message := messages.get(label.key)):
                raise InvalidRecord(
                    f"the message {label.message_id!r} needs `text`, since the model "
                    f"{label.model!r} has neither queued it for review nor learned it"
                )
            fields = label.fields or message.fields
            label = replace(label, text=message.text, fields=fields, format=message.format)
        labels.append(label)
    return labels


async def check_fit(backend: Backend, labels: Sequence[Label], allow_similar: bool) -> None:
    """Refuse what workers would dead-letter, and a new name that is much like a known one."""
    models = backend.context.models
    named = {(label.model, name) for label in labels for name in names_of(label)}
    if named <= _known(backend) and all(len(names_of(label)) == 1 for label in labels):
        return
    # What another worker has just accepted may decide it.
    await models.settings.follower.catch_up()
    await models.follower.catch_up()
    for position, reason in models.tagger.refusals(labels, allow_similar=True).items():
        raise HttpError(409, f"{_refusing(labels, position)}: {reason}.")
    for position, reason in ({} if allow_similar else models.tagger.refusals(labels)).items():
        label = labels[position]
        others = {name for model, name in named | _known(backend) if model == label.model}
        similar = (similar_label(name, others - {name}) for name in names_of(label))
        raise HttpError(
            409,
            f"{_refusing(labels, position)}: {reason}. If it is meant, add `allow_similar: true`.",
            similar=next(filter(None, similar), None),
        )


def _known(backend: Backend) -> set[tuple[str, str]]:
    models = backend.context.models.tagger.models()
    return {(model, name) for model, summary in models.items() for name in summary.examples}


def _refusing(labels: Sequence[Label], position: int) -> str:
    return "Nothing was taught" + (f", because of `$[{position}]`" if len(labels) > 1 else "")


async def _messages(backend: Backend, labels: Sequence[Label]) -> dict[str, Review | Label]:
    """By key, from the review queue or else from the label in force."""
    context = backend.context
    backend.review_queue()  # which refuses while the queue is loading
    await context.review.follower.catch_up()
    queued = filter(None, (context.review.queue.get(x.model, x.message_id) for x in labels))
    messages: dict[str, Review | Label] = {
        review.key: review async for review in context.review.reviews(queued)
    }
    if missing := {label.key for label in labels} - messages.keys():
        history = await backend.current_label_history()
        earlier = filter(None, (in_force(history.stack(key)) for key in missing))
        async for entry, value in context.label_history.values(earlier):
            messages[entry.key] = context.models.decoder.label(value)
    return messages
