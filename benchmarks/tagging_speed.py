"""Tagging speed in the library, beside scikit-learn's CountVectorizer and MultinomialNB.

    python -m benchmarks.tagging_speed

Times are CPU time, tokenising included. Palate gives whole tags, with scores and evidence;
scikit-learn gives labels alone. Palate keeps a feature's scores until the next label, so it is
timed twice. Cold is straight after a label: it includes counting that label, and nothing is left
of any earlier message. Warm is the same messages again. No message is among the examples.
For scikit-learn, raw e-mails go through the standard library's faster parser, `compat32`.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from benchmarks.tables import print_head, print_row
from benchmarks.tagging_attacks import as_mail, parsed_by_standard_library
from benchmarks.tagging_quality import SETS, columns, labels, multinomial_nb, taught
from benchmarks.workload import items
from palate.classify.evaluation import evaluate
from palate.classify.tagger import Tagger
from palate.records import Format, Label, Message

T = TypeVar("T")
LEAST_ROUNDS, SECONDS_A_CASE = 9, 2
LOADED_LABELS = 1_000_000


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _in_batches(work: Callable[[Sequence[T]], object], inputs: Sequence[T], size: int) -> None:
    for start in range(0, len(inputs), size):
        work(inputs[start : start + size])


def _learn(tagger: Tagger, examples: Sequence[Label]) -> None:
    tagger.apply([(offset, label.key, label) for offset, label in enumerate(examples)])


def _train(tagger: Tagger) -> None:
    while not tagger.trained:
        tagger.train_step()


def _tagging(
    name: str, train: list[Label], texts: list[str], batch: int, format: Format = "text"
) -> None:
    tagger, rival = taught(train), multinomial_nb().fit(*columns(train))
    messages = [Message(str(number), text, format=format) for number, text in enumerate(texts)]
    ours = partial(_in_batches, tagger.tag, messages, batch)
    parse = parsed_by_standard_library if format == "email" else str
    theirs = partial(_in_batches, lambda own: rival.predict(list(map(parse, own))), texts, batch)
    rounds: list[tuple[float, float, float]] = []
    deadline = time.process_time() + SECONDS_A_CASE
    while len(rounds) < LEAST_ROUNDS or time.process_time() < deadline:
        _learn(tagger, [Label("live", train[0].label, f"label {len(rounds)}")])
        rounds.append((_seconds(ours), _seconds(ours), _seconds(theirs)))
    cold, warm, other = (min(times) / len(texts) * 1e6 for times in zip(*rounds, strict=True))
    print_row(name, f"{other:,.1f}", *(f"{own:,.1f} ({other / own:.1f}×)" for own in (warm, cold)))


def _cases() -> Iterator[tuple[str, list[Label], list[str], int]]:
    sms, texts = labels("sms", "train"), columns(labels("sms", "test"))[0][:1000]
    yield "SMS, batches of 1,000", sms, texts, 1000
    yield "SMS, one at a time", sms, texts, 1
    queries = columns(labels("banking77", "test"))[0][:3000]
    yield "77 labels", labels("banking77", "train"), queries, 1000

    descriptions = [item.text or "" for item in items(20_000)]
    train, unseen = descriptions[:10_000], descriptions[10_000:]
    many = [Label(str(n), str(n % 1000), text) for n, text in enumerate(train)]
    yield "1,000 labels, at random, on paragraphs", many, unseen[:1000], 1000
    two = [Label(str(n), str("lib" in text), text) for n, text in enumerate(train)]
    yield "4 KB e-mails", two, [" ".join(unseen[n::1000]) for n in range(200)], 200
    yield "1 MB e-mail, read at its ends", two, [" ".join(unseen)[:1_000_000]], 1


def _learning(name: str) -> None:
    train, test = labels(name, "train"), labels(name, "test")
    works: list[Callable[[], object]] = [
        lambda: multinomial_nb().fit(*columns(train)),
        lambda: taught(train),
        lambda: evaluate(train, test),
    ]
    other, ours, evaluating = (min(_seconds(work) for _ in range(3)) for work in works)
    rates = (f"{len(train) / seconds:,.0f}" for seconds in (other, ours))
    print_row(f"{name}, {len(train):,} labels", *rates, evaluating)


def _load() -> None:
    sms, tagger = labels("sms", "train"), Tagger()
    stream = (
        Label(str(n), sms[n % len(sms)].label, f"{sms[n % len(sms)].text} ref{n}")
        for n in range(LOADED_LABELS)
    )
    seconds = 0.0
    while batch := list(islice(stream, 2000)):
        seconds += _seconds(partial(_learn, tagger, batch))
    seconds += _seconds(partial(_train, tagger))
    print(f"\nLoading {LOADED_LABELS:,} labels: {seconds:.1f} s")

    def learn_then_tag() -> None:
        for label in sms[:1000]:
            _learn(tagger, [label])
            tagger.tag([Message("1", label.text)])

    print(f"Then one label and one tag: {_seconds(learn_then_tag):.2f} ms")


def main() -> None:
    Tagger().warm_up()
    heads = "Messages", "scikit-learn", "Palate, warm", "Palate, cold"
    print_head("Microseconds a message.", *heads)
    for case in _cases():
        _tagging(*case)
    train, mails = labels("enron", "train"), columns(labels("enron", "test"))[0]
    bodies = [" ".join(mails[n::100])[:7200] for n in range(100)]  # base64 makes them 10 KB
    for kind, html in ("text", False), ("HTML", True):
        raws = [as_mail(body, html) for body in bodies]
        _tagging(f"Raw 10 KB e-mails, {kind}", train, raws, 100, "email")
    heads = "Set", "scikit-learn", "Palate, calibrated", "`evaluate`, seconds"
    print_head("Labels learned a second.", *heads)
    for name in SETS:
        _learning(name)
    _load()


if __name__ == "__main__":
    main()
