from types import SimpleNamespace

import pytest

from palate.classify.options import TaggerOptions
from palate.records import Label
from palate_service.errors import UserError
from palate_service.importing.labels import doubts_about


@pytest.mark.parametrize(
    "text",
    [
        "label,text\nthreat|spam,x\n",
        "label,text\n\"['threat', 'spam']\",x\n",
        '{"message_id": 1, "label": "threat|spam", "text": "x"}',
    ],
)
def test_a_cell_of_several_labels_is_never_silently_one(read, text):
    [reason] = read("labels", text).bad.values()
    assert "--map labels=COLUMN" in reason
    [label] = read("labels", text, map=("labels=label",)).records
    assert (label.label, label.labels) == ("", ["threat", "spam"])
    assert "threat" in read("labels", text, exact_ids=True).records[0].label


def doubts(*names, model="default", **limits):
    known = {"default": {"spam": 9, "Spam": 1, "not spam": 9}}
    worker = SimpleNamespace(models=known, settings=limits, multi_label=["genres"])
    labels = [Label("1", "", "x", model=model, labels=name.split("|")) for name in names]
    return doubts_about(labels, [worker], TaggerOptions())


def test_only_new_names_that_look_wrong_are_doubted():
    assert doubts("spam", "Spam", "food, drink", "-1", "1") == []
    assert doubts("Not-Spam") == ["The labels 'Not-Spam' and 'not spam' are alike."]
    assert doubts("Not-Spam", model="other") == []
    assert doubts("ham", "HAM", "ham") == ["The labels 'HAM' and 'ham' are alike."]
    assert "looks like several" in doubts("threat; spam")[0]


def test_the_workers_limits_stop_a_file():
    assert doubts("ham", "spam", max_labels=4, max_models=1) == []
    with pytest.raises(UserError, match=r"'eggs'.*over 4 labels"):
        doubts("ham", "eggs", max_labels=4)
    with pytest.raises(UserError, match="max_models is 1"):
        doubts("ham", model="other", max_models=1)


def test_several_labels_need_a_model_that_takes_them():
    assert doubts("comedy|drama", model="genres") == []
    with pytest.raises(UserError, match="set `multi_label` on the model default"):
        doubts("threat|spam")
