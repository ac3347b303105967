"""All the named models."""

from collections.abc import Sequence

from palate.classify.model import Model, ModelSummary
from palate.classify.options import TaggerOptions
from palate.records import Label, Message, Tag

__all__ = ["Change", "ModelSummary", "Tagger"]

# An offset in the labels topic, the key `MODEL:MESSAGE_ID`, and its label or None to unlearn it.
Change = tuple[int, str, Label | None]


class Tagger:
    """Learns labels and tags messages. Use it from one thread at a time."""

    def __init__(self, options: TaggerOptions | None = None) -> None:
        self._options = options or TaggerOptions()
        self._models: dict[str, Model] = {}

    def apply(self, changes: Sequence[Change]) -> dict[int, str]:
        """Apply changes in order. Returns the offsets that were refused, with reasons."""
        refused, options = {}, self._options
        for offset, key, label in changes:
            name = key.partition(":")[0]
            model = self._models.get(name) or Model(options)
            if label and not model.sizes and len(self._models) >= options.max_models:
                refused[offset] = f"there are already {options.max_models} models (max_models)"
            elif (
                label and label.label not in model.sizes and len(model.sizes) >= options.max_labels
            ):
                refused[offset] = f"the model has {options.max_labels} labels (max_labels)"
            else:
                model.put(key, label)
                self._models[name] = model
                if not model.sizes:
                    del self._models[name]
        return refused

    def tag(self, messages: Sequence[Message]) -> list[Tag]:
        """A tag for each message, in order."""
        return [self._tag(message) for message in messages]

    def _tag(self, message: Message) -> Tag:
        model = self._models.get(message.model)
        if model and len(model.sizes) >= 2:
            return model.tag(message)
        reason = "the model needs examples of at least two labels"
        return Tag(message.message_id, message.model, None, 0.0, False, {}, reason=reason)

    def models(self) -> dict[str, ModelSummary]:
        return {name: model.summary() for name, model in sorted(self._models.items())}

    @property
    def needs_reload(self) -> bool:
        """Whether unlearning has made room for old labels that a model had let go.

        Give a new Tagger each key's last record only. Replaying superseded records too would
        exhaust its reserve in the same way.
        """
        return False

    @property
    def settled(self) -> bool:
        """Whether confidences are calibrated to the latest labels."""
        return True

    def settle(self) -> None:
        """Do a slice of the deferred work. Call it until `settled`."""

    def warm_up(self) -> None:
        """Compile or load every kernel, so that no live record waits for one."""
