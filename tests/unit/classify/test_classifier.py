import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from palate.classify import Classifier
from palate.classify.options import TaggerOptions
from palate.records import InvalidRecord, Label, Message

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_the_library_gives_the_tags_of_a_worker_even_past_the_memory_bound(taught, public):
    train, texts = public("sms")[:2000], [x.text for x in public("sms")[2000:]]
    classifier = Classifier(TaggerOptions(max_model_megabytes=0.3))
    classifier.learn_one(train[0].text, train[0].label)
    for part in train[1:1900], train[1900:]:
        classifier.learn((x.text for x in part), (x.label for x in part))
    worker = taught(
        [Label(f"id{n}", x.label, x.text) for n, x in enumerate(train)], max_model_megabytes=0.3
    )
    assert classifier.tag_all(texts) == worker.tag([Message(*pair) for pair in enumerate(texts)])


def test_fields_are_learned_and_read():
    classifier = Classifier()
    classifier.learn(["", ""], ["old", "young"], [{"age": 81}, {"age": 7}])
    assert [classifier.tag("", {"age": age}).label for age in (85, 6)] == ["old", "young"]


@pytest.mark.parametrize(
    ("arguments", "error", "problem"),
    [
        (("one text", "label"), TypeError, "learn_one"),
        ((["a", float("nan")], ["x", "y"]), TypeError, "text number 1"),
        ((["a", "b"], ["x"]), ValueError, "2 texts but 1 labels"),
        ((["a", "b"], ["x", None]), ValueError, "label number 1"),
        ((["a", "b"], ["x", float("nan")]), ValueError, "label number 1"),
        ((["a"], ["x"], [{"to": {"name": "ann"}}]), TypeError, "a field holds"),
        ((["a", "b", "c"], ["x", "y", "z"]), InvalidRecord, "max_labels"),
    ],
)
def test_a_mistake_gets_a_clear_error(arguments, error, problem):
    with pytest.raises(error, match=problem):
        Classifier(TaggerOptions(max_labels=2)).learn(*arguments)


def test_reading_the_options_does_not_import_numpy():
    check = "import sys, palate.classify.options; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


AFTER_WARM_UP = """
import gc, numba
from palate.classify import Classifier
from palate.classify.tagger import Tagger

def compiled():
    kernels = [o for o in gc.get_objects() if isinstance(o, numba.core.dispatcher.Dispatcher)]
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

Tagger().warm_up()
before, classifier = compiled(), Classifier()
classifier.learn([f"東京 w{n}" for n in range(900)], "abc" * 300, [{"n": n} for n in range(900)])
classifier.tag(""), classifier.tag_all(["w1", "東京"])
assert before and compiled() == before, compiled() - before
"""


def test_nothing_is_left_to_compile_after_warming_up():
    subprocess.run([sys.executable, "-c", AFTER_WARM_UP], check=True)


def test_the_library_example_runs(capsys):
    runpy.run_path(EXAMPLES / "classifier.py")
    assert capsys.readouterr().out.startswith("billing ")


def test_the_default_beats_classic_on_the_two_books(data, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["two_books.py", str(data / "text" / "books")])
    runpy.run_path(EXAMPLES / "two_books.py")
    classic, default = re.findall(r"([\d.]+)% of all", capsys.readouterr().out)
    assert 60 < float(classic) < float(default)
