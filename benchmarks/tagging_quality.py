"""Tagging error and calibration beside scikit-learn at its defaults, and under pressure.

python -m benchmarks.tagging_quality [--cross-validate]
"""

import argparse
import gzip
from collections import Counter
from collections.abc import Iterable, Sequence
from operator import ne
from statistics import fmean

import msgspec
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks import tagging_attacks as attacks
from benchmarks.tables import print_head, print_row
from benchmarks.workload import DATA
from palate.classify.evaluation import Report, cross_validate, evaluate
from palate.classify.model.examples import cost
from palate.classify.options import TaggerOptions
from palate.classify.tagger import Tagger
from palate.records import Format, Item, Label, Message, Tag

SETS = ("sms", "books", "products", "banking77")
SPAM_SETS = ("enron", "sms")
FOLDS = SEEDS = 5

Split = tuple[list[Label], list[Label]]


def _read(name: str) -> bytes:
    if (packed := DATA / f"{name}.gz").is_file():
        return gzip.decompress(packed.read_bytes())
    if not (DATA / name).is_file():
        raise SystemExit(f"{DATA / name} is missing: set PALATE_DATA to the folder of public data")
    return (DATA / name).read_bytes()


def labels(name: str, part: str) -> list[Label]:
    rows = msgspec.json.Decoder().decode_lines(_read(f"text/{name}/{part}.jsonl"))
    return [Label(str(number), row["label"], row["text"]) for number, row in enumerate(rows)]


def taught(examples: Sequence[Label], options: TaggerOptions | None = None) -> Tagger:
    tagger = Tagger(options)
    tagger.apply([(offset, label.key, label) for offset, label in enumerate(examples)])
    while not tagger.trained:
        tagger.train_step()
    return tagger


def columns(examples: list[Label]) -> tuple[list[str], list[str]]:
    return [example.text for example in examples], [example.label for example in examples]


def multinomial_nb() -> Pipeline:
    return make_pipeline(CountVectorizer(), MultinomialNB())


def _rival_error(rival: Pipeline, train: list[Label], test: list[Label] | None) -> float:
    if test is None:
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
        return 1 - fmean(cross_val_score(rival, *columns(train), cv=folds))
    return 1 - float(rival.fit(*columns(train)).score(*columns(test)))


def _report(options: TaggerOptions, train: list[Label], test: list[Label] | None) -> Report:
    return cross_validate(train, options, FOLDS) if test is None else evaluate(train, test, options)


def _clean(on_train_only: bool) -> None:
    taggers = "`bayes`", "`classic`", "MultinomialNB", "LinearSVC"
    print_head("Errors.", "Set", *taggers, "ECE", "Right at 0.99 or more", "Sure and right")
    reports, ratios = {}, []
    for name in (*SETS, "enron"):
        split = labels(name, "train"), None if on_train_only else labels(name, "test")
        report = reports[name] = _report(TaggerOptions(), *split)
        classic = _report(TaggerOptions(tagger="classic"), *split)
        multinomial = _rival_error(multinomial_nb(), *split)
        svc = _rival_error(make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0)), *split)
        ratios.append(report.error / multinomial)
        answers, accuracy = report.at_99.answers, report.at_99.accuracy
        at_99 = f"{accuracy:.2%} of {answers:,}" if answers else "none given"
        errors = (f"{error:.2%}" for error in (report.error, classic.error, multinomial, svc))
        sure = report.sure.answers * (report.sure.accuracy or 0) / report.examples
        print_row(name, *errors, f"{report.expected_calibration_error:.1%}", at_99, f"{sure:.1%}")
    good = reports["sms"].confusion["ham"]
    print(f"\nWithout enron, errors average {fmean(ratios[:-1]):.3f} of MultinomialNB's.")
    print(f"Good SMS messages tagged as spam: {good.get('spam', 0)} of {sum(good.values()):,}.")


def _texts(examples: Iterable[Label], label: str) -> list[str]:
    return [example.text for example in examples if example.label == label]


def _tags(tagger: Tagger, texts: Iterable[str], format: Format = "text") -> list[Tag]:
    return tagger.tag([Message(str(n), text, format=format) for n, text in enumerate(texts)])


def _missed(tags: list[Tag]) -> int:
    return sum(tag.label != "spam" for tag in tags)


def _sure(tagger: Tagger, texts: Iterable[str], label: str) -> float:
    return fmean(tag.sure and tag.label == label for tag in _tags(tagger, texts))


def _pressures(train: list[Label], test: list[Label]) -> dict[str, float]:
    tagger, spam, ham = taught(train), _texts(test, "spam"), _texts(test, "ham")
    rows = {
        "Ham that is sure and right": _sure(tagger, ham, "ham"),
        "Spam that is sure and right": _sure(tagger, spam, "spam"),
    }
    for name, disguise in {"No disguise": str, **attacks.DISGUISES}.items():
        rows[f"{name}: spam missed"] = _missed(_tags(tagger, map(disguise, spam))) / len(spam)
    for where in attacks.PADDINGS:
        padded = attacks.padded(spam, ham, where)
        rows[f"Ordinary words {where}: spam that is sure ham"] = _sure(tagger, padded, "ham")
    for spams, hams in (400, 20), (20, 2000):
        skewed = [taught(attacks.mix(train, spams, hams, seed)) for seed in range(SEEDS)]
        rare, common = (ham, "spam") if hams < spams else (spam, "ham")
        mix = f"{spams} spam and {hams:,} ham"
        for what, texts in ("rare", rare), ("common", spam if rare is ham else ham):
            shares = [_sure(tagger, texts, common) for tagger in skewed]
            rows[f"{mix}: the {what} label's messages that are sure {common}"] = fmean(shares)
    size = sum(cost(example.text) for example in train) / 1e6
    for times, budget in (("Within", 2 * size), ("At ten times", size / 10)):
        tagger = taught(train, TaggerOptions(max_model_megabytes=budget))
        wrong, right = (_sure(tagger, texts, "spam") * len(texts) for texts in (ham, spam))
        rows[f"{times} the budget: sure spam that is ham"] = wrong / (wrong + right)
    return rows


def _poisoning(train: list[Label], test: list[Label]) -> None:
    spam, ham = _texts(test, "spam"), _texts(test, "ham")
    heads = f"Spam missed, of {len(spam)}", f"False spam, of {len(ham):,}", "User ignored"
    print_head("What one user adds to the SMS model.", "Labels", *heads)
    for name, poison in {"None": [], **attacks.poisonings(train)}.items():
        tagger = taught(train + poison)
        false_spam = sum(tag.label == "spam" for tag in _tags(tagger, ham))
        ignored = "yes" if tagger.models()["default"].ignored_users else "no"
        print_row(name, _missed(_tags(tagger, spam)), false_spam, ignored)


def _mail(train: list[Label], test: list[Label]) -> None:
    tagger, (texts, truth) = taught(train), columns(test)
    heads = "As text", "With `format`", "Parsed first"
    print_head(f"Errors in {len(test):,} Enron e-mails, sent as raw MIME.", "Body", *heads)
    kinds = {"base64": (False, 0), "HTML": (True, 0), "With an attachment": (False, 2000)}
    for name, (html, attachment_bytes) in kinds.items():
        raws = [attacks.as_mail(text, html, attachment_bytes) for text in texts]
        parsed = _tags(tagger, map(attacks.parsed_by_standard_library, raws))
        results = _tags(tagger, raws), _tags(tagger, raws, "email"), parsed
        print_row(name, *(sum(map(ne, (tag.label for tag in tags), truth)) for tags in results))


def _genres(on_train_only: bool) -> Split:
    films = msgspec.json.Decoder(Item).decode_lines(_read("recs/movielens/items.jsonl"))
    tagged = [(film.text, film.tags) for film in films if film.text and film.tags]
    genres = dict(Counter(tag for _, tags in tagged for tag in tags).most_common(18))
    examples = [
        Label(str(n), text=text, labels=[tag for tag in tags if tag in genres])
        for n, (text, tags) in enumerate(tagged)
    ]
    train = [example for n, example in enumerate(examples) if n % 10 > 2]
    test = [example for n, example in enumerate(examples) if n % 10 <= 2]
    return _held_out(train) if on_train_only else (train, test)


def _several_labels(train: list[Label], test: list[Label]) -> None:
    binarizer = MultiLabelBinarizer()
    known = binarizer.fit_transform([example.labels for example in train])
    truth = binarizer.transform([example.labels for example in test])
    scores = [evaluate(train, test).micro_f1]
    for words, rival in (CountVectorizer(), MultinomialNB()), (TfidfVectorizer(), LinearSVC()):
        fitted = make_pipeline(words, OneVsRestClassifier(rival)).fit(columns(train)[0], known)
        scores.append(f1_score(truth, fitted.predict(columns(test)[0]), average="micro"))
    print_head("Micro-F1 on 18 film genres.", "`bayes`", "MultinomialNB", "LinearSVC")
    print_row(*(f"{score:.3f}" for score in scores))


def _held_out(train: list[Label]) -> Split:
    return [example for n, example in enumerate(train) if n % 3], train[::3]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cross-validate", action="store_true", help="leave the test data unused")
    on_train_only = parser.parse_args().cross_validate
    _clean(on_train_only)
    splits = {}
    for name in SPAM_SETS:
        train = labels(name, "train")
        splits[name] = _held_out(train) if on_train_only else (train, labels(name, "test"))
    print_head("Under pressure.", "Case", *splits)
    results = [_pressures(*split) for split in splits.values()]
    for case in results[0]:
        print_row(case, *(f"{rows[case]:.1%}" for rows in results))
    _poisoning(*splits["sms"])
    _mail(*splits["enron"])
    _several_labels(*_genres(on_train_only))


if __name__ == "__main__":
    main()
