"""All the named models. Once calibrated, they depend only on the current label records."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from palate.classify.features.formats import readable
from palate.classify.labels import Names, Spellings, names_of
from palate.classify.model.model import Model, ModelSummary
from palate.classify.options import TaggerOptions
from palate.classify.rules import tags_by_rule
from palate.classify.settings import ModelSettings
from palate.records import InvalidRecord, Label, Message, Tag

__all__ = ["Change", "ModelSummary", "Tagger"]

# An offset in the labels topic, the key `MODEL:MESSAGE_ID`, and its label or None to unlearn it.
Change = tuple[int, str, Label | None]

_DEFAULTS = ModelSettings()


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
        self._settings: dict[str, ModelSettings] = {}
        self._now = 0.0
        self._cutoffs: dict[str, float] = {}  # the time before which a model's labels have expired
        self._taught: set[str] = set()  # the models that have ever been sent a label
        self._lacks_labels = False  # whether some that were dropped would count now

    def configure(self, name: str, settings: ModelSettings | None) -> None:
        """Set a model's settings, or with None, put back the defaults. See `needs_reload`."""
        old, new = self._settings.pop(name, _DEFAULTS), settings or _DEFAULTS
        if settings:
            self._settings[name] = settings
        keeps_longer = (new.max_age_days or math.inf) > (old.max_age_days or math.inf)
        if name in self._taught and (keeps_longer or new.multi_label != old.multi_label):
            self._lacks_labels = True
        if name in self._models and not self._models[name].examples:
            self._models.pop(name).set_base(None)  # it only followed its base
        if name in self._models or new.base:
            self._model(name).set_thresholds(new.thresholds)
        self._cutoffs.pop(name, None)
        self.expire(self._now)
        self._link_models()

    def settings(self) -> dict[str, ModelSettings]:
        return dict(sorted(self._settings.items()))

    def check_settings(self, name: str, settings: ModelSettings) -> None:
        """`InvalidRecord` if these settings do not fit with the other models."""
        if reason := self._no_room_for(name, self._models.keys() | self._settings.keys()):
            raise InvalidRecord(reason)
        if settings.base == name:
            raise InvalidRecord(f"the model {name!r} cannot be its own `base`")
        after = self._settings | {name: settings}
        for model, own in after.items():
            if own.base and name in (model, own.base):
                base = after.get(own.base, _DEFAULTS)
                if base.base:
                    raise InvalidRecord(f"{own.base!r} cannot both have a `base` and be one")
                if base.multi_label and not own.multi_label:
                    raise InvalidRecord(f"{model!r} needs `multi_label`, as its `base` has it")

    def expire(self, now: float) -> None:
        """Set the time, in epoch seconds, from which `max_age_days` counts back."""
        self._now = max(now, self._now)
        for name, settings in self._settings.items():
            cutoff = settings.cutoff(self._now)
            if cutoff > self._cutoffs.get(name, -math.inf):
                self._cutoffs[name] = cutoff
                if model := self._models.get(name):
                    model.examples.expire(cutoff)
                    self._tidy(name)

    def refusals(self, labels: Sequence[Label], allow_similar: bool = False) -> dict[int, str]:
        """The positions of the labels that should not be sent, with reasons. It changes nothing.

        They are those that `apply` would refuse, and new names that are much like known ones.
        """
        refused: dict[int, str] = {}
        known = {name: set(model.examples.labels) for name, model in self._models.items()}
        spellings: dict[str, Spellings] = {}
        for position, label in enumerate(labels):
            model, names, own = label.model, names_of(label), known.get(label.model, set())
            new = [name for name in names if name not in own]
            reason = self._no_room_for(model, known)
            reason = reason or self._misfit(model, names, len(own) + len(new))
            if new and not reason and not allow_similar:
                if model not in spellings:
                    base = self._settings.get(model, _DEFAULTS).base or ""
                    spellings[model] = Spellings(own | known.get(base, set()))
                reason = _misspelling(new, spellings[model])
            if reason:
                refused[position] = reason
            else:
                known.setdefault(model, own).update(new)
        return refused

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
        for name in touched:
            self._tidy(name)
        return refused

    def tag(self, messages: Sequence[Message]) -> list[Tag]:
        """A tag for each message, in order. It reflects every change applied so far, except
        labels that wait for their user to be vetted."""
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
        """Whether unlearning has made room for old labels that a model had evicted, or new
        settings need labels that the old ones dropped.

        Give a new Tagger the settings and the time, and then each key's last record only.
        Replaying superseded records too would exhaust its reserve in the same way.
        """
        models = self._models.values()
        return self._lacks_labels or any(model.examples.needs_reload for model in models)

    @property
    def trained(self) -> bool:
        """Whether confidences are calibrated to the latest labels."""
        return all(model.trained for model in self._models.values())

    def train_step(self) -> None:
        """Do a short step of pending vetting, learning or calibration. Call it until `trained`."""
        for name, model in self._models.items():
            if not model.trained:
                model.train_step()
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
        if reason := self._no_room_for(name, self._models):
            return reason
        self._taught.add(name)
        if label.timestamp is not None and label.timestamp < self._cutoffs.get(name, -math.inf):
            self._unlearn(name, key)
            return None
        model, names = self._models.get(name), names_of(label)
        if label.label and len(names) > 1 and not self._is_multi_label(name):
            names = (label.label,)  # `labels` may be an old record's field of its own
        labels = model.examples.labels_after(key, names) if model else len(names)
        if reason := self._misfit(name, names, labels):
            return reason
        (model or self._model(name)).put(key, names, label)
        return None

    def _model(self, name: str) -> Model:
        """The model, made if there is none."""
        if name not in self._models:
            settings = self._settings.get(name, _DEFAULTS)
            self._models[name] = Model(name, self._options, settings.multi_label)
            self._models[name].set_thresholds(settings.thresholds)
            self._link_models()
        return self._models[name]

    def _link_models(self) -> None:
        for name, model in self._models.items():
            base = self._models.get(self._settings.get(name, _DEFAULTS).base or "")
            fits = base and base is not model and model.multi_label >= base.multi_label
            model.set_base(base if fits else None)

    def _tidy(self, name: str) -> None:
        """Apply the model's budget, or drop the model if it has nothing to learn from."""
        if model := self._models.get(name):
            if model.examples or self._settings.get(name, _DEFAULTS).base:
                model.examples.enforce_budget()
            else:
                self._models.pop(name).set_base(None)
                self._link_models()

    def _no_room_for(self, name: str, models: Collection[str]) -> str | None:
        if name in models or len(models) < self._options.max_models:
            return None
        return f"no room for the model {name!r}: max_models is {self._options.max_models}"

    def _is_multi_label(self, name: str) -> bool:
        return (self._models.get(name) or self._settings.get(name, _DEFAULTS)).multi_label

    def _misfit(self, model: str, names: Names, labels_after: int) -> str | None:
        """Why the model cannot take an example with these labels."""
        if len(names) != 1 and not self._is_multi_label(model):
            return f"the model {model!r} takes one label for a message: set its `multi_label`"
        if labels_after > self._options.max_labels:
            return (
                f"no room for the label {', '.join(map(repr, names))} in the model {model!r}: "
                f"max_labels is {self._options.max_labels}"
            )
        return None

    def _unlearn(self, name: str, key: str) -> None:
        if model := self._models.get(name):
            model.examples.remove(key)
            if not model.examples:
                self._tidy(name)

    def _tag(self, name: str, messages: Sequence[Message]) -> list[Tag]:
        messages = [x if x.format == "text" else _as_text(x) for x in messages]
        settings = self._settings.get(name, _DEFAULTS)
        if not settings.rules:
            return self._predict(name, messages)
        ruled = tags_by_rule(settings.rules, messages, settings.multi_label)
        rest = iter(self._predict(name, [x for at, x in enumerate(messages) if at not in ruled]))
        return [ruled.get(at) or next(rest) for at in range(len(messages))]

    def _predict(self, name: str, messages: Sequence[Message]) -> list[Tag]:
        model = self._models.get(name)
        if tags := model and model.tag(messages):
            return tags
        known = "fewer than two labels" if model else "no labels"
        reason = f"the model {name!r} knows {known}: give it examples of at least two"
        return [Tag(x.message_id, name, None, 0.0, False, {}, reason=reason) for x in messages]


def _misspelling(names: list[str], known: Spellings) -> str | None:
    """Why one of a record's new names is much like another. If none is, they become known."""
    earlier = Spellings(())
    for name in names:
        if similar := known.similar(name) or earlier.similar(name):
            return f"the label {name!r} is new, and much like {similar!r}"
        earlier.add([name])
    known.add(names)
    return None


def _as_text(message: Message) -> Message:
    text, fields = readable(message.text, message.fields, message.format)
    return Message(message.message_id, text, fields, message.model)
