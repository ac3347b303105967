import msgspec
import pytest

from palate.classify.options import TaggerOptions
from palate.classify.settings import ModelSettings, Rule
from palate.classify.tagger import Tagger
from palate.records import InvalidRecord, Label, Message

LABELS = [Label(n, *[("spam", f"win cash {n}"), ("ham", f"lunch {n}")][n % 2]) for n in range(60)]


def put(tagger, *labels):
    return tagger.apply([(n, label.key, label) for n, label in enumerate(labels)])


def test_the_first_rule_that_holds_gives_the_label_and_is_named(taught):
    tagger = taught(LABELS)
    allow, deny = "sender_domain == 'work.example'", "'bad.example' in link_hosts or 'xxx' in text"
    tagger.configure("default", ModelSettings(rules=(Rule(allow, "ham"), Rule(deny, "spam"))))
    tags = tagger.tag(
        [
            Message(1, "From: a@work.example\n\nwin cash http://bad.example", format="email"),
            Message(2, "lunch", {"link_hosts": [None, 3.0], "sender_domain": True}),
            Message(3, "lunch", {"link_hosts": ["bad.example"]}),
            Message(4, "lunch xxx"),
        ]
    )
    assert [(x.message_id, x.label, x.sure, x.reason) for x in tags] == [
        ("1", "ham", True, f"rule 1: {allow}"),
        ("2", "ham", True, None),
        ("3", "spam", True, f"rule 2: {deny}"),
        ("4", "spam", True, f"rule 2: {deny}"),
    ]


def test_rules_work_in_a_model_with_no_labels():
    tagger = Tagger()
    tagger.configure("default", ModelSettings(rules=(Rule("size > 9", "big"),)))
    assert [x.label for x in tagger.tag([Message(n, "", {"size": n}) for n in (1, 10)])] == [
        None,
        "big",
    ]


def test_a_threshold_replaces_the_options_until_it_is_taken_away(taught):
    tagger, sure = taught(LABELS, sure_confidence_by_label={"spam": 1}), []
    for settings in ModelSettings(thresholds={"spam": 0.6}), None:
        tagger.configure("default", settings)
        sure.append(tagger.tag([Message(1, "win cash")])[0].sure)
    assert (sure, tagger.settings()) == ([True, False], {})


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": [{"where": "len(x)", "label": "a"}]},
        {"rules": [{"where": "x == params.y", "label": "a"}]},
        {"rules": [{"where": "x", "label": ""}]},
        {"thresholds": {"spam": 90}},
        {"max_age_days": 0},
        {"base": "a:b"},
        {"multilabel": True},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(settings, ModelSettings)


@pytest.mark.parametrize(
    ("name", "base", "problem"),
    [("a", "a", "own"), ("c", "a", "both"), ("b", "c", "both"), ("d", None, "max_models")],
)
def test_settings_must_fit_with_the_other_models(name, base, problem):
    tagger = Tagger(TaggerOptions(max_models=2))
    tagger.configure("a", ModelSettings(base="b"))
    tagger.configure("c" if name == "d" else name, tagger.settings().get(name, ModelSettings()))
    with pytest.raises(InvalidRecord, match=problem):
        tagger.check_settings(name, ModelSettings(base=base))


def test_refusals_foretell_what_apply_refuses_and_catch_misspelt_labels(taught):
    tagger = taught(LABELS, max_labels=3, max_models=1)
    labels = [Label(f"x{n}", name, "") for n, name in enumerate(["Spam ", "spam", "scam", "junk"])]
    labels += [Label(1, "a", "", model="other"), Label(1, text="", labels=["spam", "ham"])]
    reasons = tagger.refusals(labels)
    assert list(reasons) == [0, 3, 4, 5]
    assert "much like 'spam'" in reasons[0]
    assert tagger.refusals(labels, allow_similar=True) == put(tagger, *labels)
