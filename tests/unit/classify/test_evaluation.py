import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from palate.classify.evaluation import cross_validate, evaluate
from palate.classify.options import TaggerOptions
from palate.records import Label, Message


def test_the_report_agrees_with_scikit_learn(taught, public):
    train, test = public("products")[:200], public("products")[200:1200]
    report = evaluate(train, test)
    tags = taught(train).tag([Message(x.message_id, x.text) for x in test])
    right, given = [x.label for x in test], [x.label for x in tags]

    matrix = [[row.get(name, 0) for name in report.labels] for row in report.confusion.values()]
    assert matrix == confusion_matrix(right, given).tolist()
    precisions, recalls, _, _ = precision_recall_fscore_support(right, given)
    assert [x.precision for x in report.labels.values()] == pytest.approx(precisions)
    assert [x.recall for x in report.labels.values()] == pytest.approx(recalls)
    hits, confidences = np.equal(right, given), np.array([x.confidence for x in tags])
    gaps = np.bincount((confidences * 10).astype(int), hits - confidences)
    assert report.error == pytest.approx(1 - hits.mean())
    assert report.expected_calibration_error == pytest.approx(np.abs(gaps).sum() / len(test))


@pytest.mark.parametrize(
    ("name", "folds", "share"), [("sms", 5, 0.5), ("books", 5, 0.9), ("banking77", 2, 0.55)]
)
def test_the_default_beats_multinomial_nb_with_honest_confidence(public, name, folds, share):
    labels = public(name)
    rival = make_pipeline(CountVectorizer(), MultinomialNB())
    texts, names = [x.text for x in labels], [x.label for x in labels]
    accuracy = cross_val_score(rival, texts, names, cv=folds).mean()
    report = cross_validate(labels, folds=folds)
    assert report.error < share * (1 - accuracy)
    assert report.expected_calibration_error < 0.03
    assert not report.at_99.answers or report.at_99.accuracy >= 0.99


def test_meaningless_labels_give_low_confidence_even_when_repeated(public):
    sms = public("sms")
    coin = np.random.default_rng(0).integers(2, size=len(sms)).tolist()
    train = [Label(f"{copy}-{n}", coin[n], sms[n].text) for copy in range(3) for n in range(500)]
    report = evaluate(train, [Label(n, coin[n], sms[n].text) for n in range(500, 2000)])
    assert report.sure.answers == 0
    assert report.expected_calibration_error < 0.08


def test_a_message_labelled_twice_is_tested_once():
    labels = [Label(n % 20, n % 2, f"word{n % 2}") for n in range(40)]
    assert cross_validate(labels).examples == 20


def test_relabelling_a_full_model_is_evaluated_on_the_last_labels():
    old = [Label(n, n % 2, f"{'long ' * 200} word{n % 2}") for n in range(100)]
    new = [Label(n, n % 2, "") for n in range(80, 100)]
    options = TaggerOptions(max_model_megabytes=0.01)
    assert evaluate(old + new, old, options) == evaluate(old[:80] + new, old, options)


@pytest.mark.parametrize(
    ("run", "problem"),
    [
        (lambda labels: evaluate(labels, []), "no labels to test"),
        (lambda labels: evaluate(labels[:1], labels), "fewer than two labels"),
        (lambda labels: evaluate(labels, labels, TaggerOptions(max_labels=2)), "max_labels"),
        (lambda labels: cross_validate(labels, folds=4), "folds must be"),
    ],
)
def test_an_impossible_evaluation_says_why(run, problem):
    with pytest.raises(ValueError, match=problem):
        run([Label(n, n, "text") for n in range(3)])
