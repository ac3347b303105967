"""All the named models. Once calibrated, they depend only on the current label records."""

from collections import defaultdict
from collections.abc import Sequence

from palate.classify.model.model import Model, ModelSummary
from palate.classify.options import TaggerOptions
from palate.records import Label, Message, Tag

__all__ = ["Change", "ModelSummary", "Tagger"]

# An offset in the labels topic, the key `MODEL:MESSAGE_ID`, and its label or None to unlearn it.
Change = tuple[int, str, Label | None]


class Tagger:
    """Learns labels and tags messages. Use it from one thread at a time.

    >>> tagger = Tagger()
    >>> labels = [Label("1", "spam", "Win cash"), Label("2", "ham", "Lunch at noon?")]
    >>> tagger.apply([(offset, label.key, label) for offset, label in enumerate(labels)])
    {}
    >>> tagger.tag([Message("3", "cash prize")])[0].label
    'spam'
    """

    def __init__(self, options: TaggerOptions | None = None) -> None:
        self._options = options or TaggerOptions()
        self._models: dict[str, Model] = {}

    def apply(self, changes: Sequence[Change]) -> dict[int, str]:
        """Apply changes in order. Returns the offsets that were refused, with reasons."""
        refused, touched = {}, set()
        for offset, key, label in changes:
            name = key.partition(":")[0]
            touched.add(name)
            if label is None:
                self._unlearn(name, key)
            elif reason := self._learn(name, key, label):
                refused[offset] = reason
        for name in touched & self._models.keys():
            self._models[name].examples.enforce_budget()
        return refused

    def tag(self, messages: Sequence[Message]) -> list[Tag]:
        """A tag for each message, in order, that reflects every change applied so far."""
        names = {message.model for message in messages}
        if len(names) == 1:
            return self._tag(names.pop(), messages)
        by_model = defaultdict(list)
        for message in messages:
            by_model[message.model].append(message)
        tags = {name: iter(self._tag(name, own)) for name, own in by_model.items()}
        return [next(tags[message.model]) for message in messages]

    def models(self) -> dict[str, ModelSummary]:
        return {name: self._models[name].summary() for name in sorted(self._models)}

    @property
    def needs_reload(self) -> bool:
        """Whether unlearning has made room for old labels that a model had evicted.

        Give a new Tagger each key's last record only. Replaying superseded records too would
        exhaust its reserve in the same way.
        """
        return any(model.examples.needs_reload for model in self._models.values())

    @property
    def settled(self) -> bool:
        """Whether confidences are calibrated to the latest labels."""
        return all(model.settled for model in self._models.values())

    def settle(self) -> None:
        """Do a short step of pending learning or calibration. Call it until `settled`."""
        for name, model in self._models.items():
            if not model.settled:
                model.settle()
                # To the back of the queue, so that a busy model cannot starve the others.
                self._models[name] = self._models.pop(name)
                return

    def warm_up(self) -> None:
        """Compile or load every kernel, so that no live record waits for one."""
        tagger = Tagger(TaggerOptions(tagger=self._options.tagger))
        labels = [Label(word, word, word) for word in ("one", "two")]
        tagger.apply([(offset, label.key, label) for offset, label in enumerate(labels)])
        tagger.tag([Message("1", "one")])

    def _learn(self, name: str, key: str, label: Label) -> str | None:
        """Learn the label, or say why not."""
        options, model = self._options, self._models.get(name)
        if model is None:
            if len(self._models) >= options.max_models:
                return f"no room for the model {name!r}: max_models is {options.max_models}"
            model = self._models[name] = Model(name, options)
        if model.examples.labels_after(key, label.label) > options.max_labels:
            return (
                f"no room for the label {label.label!r} in the model {name!r}: "
                f"max_labels is {options.max_labels}"
            )
        model.put(key, label)
        return None

    def _unlearn(self, name: str, key: str) -> None:
        if model := self._models.get(name):
            model.examples.remove(key)
            if not model.examples.by_label:
                del self._models[name]

    def _tag(self, name: str, messages: Sequence[Message]) -> list[Tag]:
        model = self._models.get(name)
        if tags := model and model.tag(messages):
            return tags
        known = "fewer than two labels" if model else "no labels"
        reason = f"the model {name!r} knows {known}: give it examples of at least two"
        return [Tag(x.message_id, name, None, 0.0, False, {}, reason=reason) for x in messages]
