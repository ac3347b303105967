"""One model for library users: the worker's tagger without the records."""

from collections.abc import Iterable, Sequence
from itertools import count

from palate.classify.options import TaggerOptions
from palate.classify.tagger import Tagger
from palate.records import Label, Message, Tag


class Classifier:
    def __init__(self, options: TaggerOptions | None = None) -> None:
        self._tagger = Tagger(options)
        self._offsets = count()

    def learn(self, texts: Iterable[str], labels: Iterable[str]) -> None:
        changes = []
        for text, name in zip(texts, labels, strict=True):
            offset = next(self._offsets)
            label = Label(str(offset), name, text)
            changes.append((offset, label.key, label))
        self._tagger.apply(changes)

    def tag(self, text: str) -> Tag:
        return self.tag_all([text])[0]

    def tag_all(self, texts: Sequence[str]) -> list[Tag]:
        return self._tagger.tag([Message(str(n), text) for n, text in enumerate(texts)])
