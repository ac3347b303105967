"""Tagging error and calibration, beside scikit-learn at its defaults.

python -m benchmarks.tagging_quality [--cross-validate]
"""

import argparse
from statistics import fmean

import msgspec
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.tables import print_head, print_row
from benchmarks.workload import DATA
from palate.classify.evaluation import Report, cross_validate, evaluate
from palate.classify.options import TaggerOptions
from palate.records import Label

SETS = ("sms", "books", "products", "banking77")
FOLDS = 5


def labels(name: str, part: str) -> list[Label]:
    path = DATA / "text" / name / f"{part}.jsonl"
    if not path.is_file():
        raise SystemExit(f"{path} is missing: set PALATE_DATA to the folder of public data sets")
    rows = msgspec.json.Decoder().decode_lines(path.read_bytes())
    return [Label(str(number), row["label"], row["text"]) for number, row in enumerate(rows)]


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cross-validate", action="store_true", help="leave the test files unread")
    on_train_only = parser.parse_args().cross_validate
    taggers = "`bayes`", "`classic`", "MultinomialNB", "LinearSVC"
    print_head("Errors.", "Set", *taggers, "ECE", "Right at 0.99 or more")
    reports, ratios = {}, []
    for name in SETS:
        split = labels(name, "train"), None if on_train_only else labels(name, "test")
        report = reports[name] = _report(TaggerOptions(), *split)
        classic = _report(TaggerOptions(tagger="classic"), *split)
        multinomial = _rival_error(multinomial_nb(), *split)
        svc = _rival_error(make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0)), *split)
        ratios.append(report.error / multinomial)
        answers, accuracy = report.at_99.answers, report.at_99.accuracy
        at_99 = f"{accuracy:.2%} of {answers:,}" if answers else "none given"
        errors = (f"{error:.2%}" for error in (report.error, classic.error, multinomial, svc))
        print_row(name, *errors, f"{report.expected_calibration_error:.1%}", at_99)
    good = reports["sms"].confusion["ham"]
    print(f"\nErrors average {fmean(ratios):.3f} of MultinomialNB's.")
    print(f"Good SMS messages tagged as spam: {good.get('spam', 0)} of {sum(good.values()):,}.")


if __name__ == "__main__":
    main()
