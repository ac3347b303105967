import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from palate.classify import labels as labels_module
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
    for own in ModelSettings(thresholds={"spam": 0.6}), None:
        tagger.configure("default", own)
        sure.append(tagger.tag([Message(1, "win cash")])[0].sure)
    assert (sure, tagger.settings()) == ([True, False], {})


@pytest.mark.parametrize(
    "keys",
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
def test_bad_settings_are_refused(keys):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(keys, ModelSettings)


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


def test_refusals_normalise_each_name_only_a_few_times(taught, monkeypatch):
    calls = []
    monkeypatch.setattr(labels_module, "case_folded", lambda x, _: calls.append(x) or x.lower())
    labels = [Label(n, f"{'aA'[n // 500]}{n % 500}", "") for n in range(1000)]
    assert list(taught(LABELS).refusals(labels)) == list(range(500, 1000))
    assert len(calls) < 5000


def train(tagger):
    while not tagger.trained:
        tagger.train_step()
    return tagger


def answers(tagger, model="default"):
    texts = ["win cash", "lunch 7", "invoice", "cash invoice"]
    tags = tagger.tag([Message(1, text, model=model) for text in texts])
    return [(tag.label, tag.sure, tag.scores) for tag in tags]


def test_a_model_with_a_base_is_one_that_learned_both_sets_of_labels(taught):
    tagger, own = Tagger(), [Label(f"o{n}", "bill", f"invoice {n}") for n in range(12)]
    tagger.configure("shop", ModelSettings(base="default"))
    put(tagger, *LABELS)
    assert answers(tagger, "shop") == answers(taught(LABELS))
    assert "much like" in tagger.refusals([Label(1, "Spam", "", model="shop")])[0]
    put(tagger, *(replace(label, model="shop") for label in own))
    tagger.apply([(0, LABELS[0].key, None)])
    assert answers(train(tagger), "shop") == answers(taught(LABELS[1:] + own))
    assert answers(tagger) == answers(taught(LABELS[1:]))
    tagger.configure("shop", None)
    assert answers(tagger, "shop")[0][0] is None


def test_labels_expire_even_once_evicted(taught):
    day, options = 86_400, {"max_model_megabytes": 0.003}
    labels = [replace(label, timestamp=n * day) for n, label in enumerate(LABELS)]
    labels.append(Label("undated", "ham", "invoice"))
    tagger = taught(labels, **options)
    tagger.configure("default", ModelSettings(max_age_days=40))
    tagger.expire(55 * day)
    put(tagger, labels[3])
    assert answers(train(tagger)) == answers(taught(labels[15:], **options))
    tagger.expire(1000 * day)
    assert tagger.models()["default"].examples == {"ham": 1}
    assert not tagger.needs_reload
    tagger.configure("default", ModelSettings(max_age_days=2000))
    assert tagger.needs_reload


def test_a_message_may_get_several_labels_or_none():
    chance, tagger = random.Random(0), Tagger()
    words = {"threat": ["hurt", "kill", "punch"], "spam": ["cash", "prize", "win"]}
    tagger.configure("default", ModelSettings(multi_label=True))
    for n in range(200):
        names = [name for name in words if chance.random() < 0.4]
        text = [f"w{chance.randrange(20)}", *(chance.choice(words[name]) for name in names)]
        assert put(tagger, Label(n, text=" ".join(text), labels=names)) == {}
    both, one, none = tagger.tag([Message(1, x) for x in ("w1 kill cash", "w2 win", "w3")])
    assert (sorted(both.labels), one.labels, none.labels) == (["spam", "threat"], ["spam"], [])
    assert (one.label, one.evidence[0], none.label, none.reason) == ("spam", "win", None, None)
    assert min(both.scores.values()) > 0.9
    assert (both.sure, one.sure, none.sure) == (True, True, True)


def test_several_labels_need_the_setting_and_changing_it_asks_for_a_reload(taught):
    tagger = taught(LABELS)
    refused = put(tagger, Label(1, text="", labels=["a", "b"]), Label("x", "ham", "", labels=["a"]))
    assert list(refused) == [0]
    assert tagger.models()["default"].examples == {"ham": 31, "spam": 30}
    tagger.configure("new", ModelSettings(multi_label=True))
    assert not tagger.needs_reload
    with pytest.raises(InvalidRecord, match="multi_label"):
        tagger.check_settings("default", ModelSettings(base="new"))
    tagger.configure("default", ModelSettings(multi_label=True))
    assert tagger.needs_reload


STEPS = st.one_of(
    st.builds(
        Label,
        st.integers(0, 40),
        st.sampled_from("aab"),
        st.lists(st.sampled_from(["win", "cash", "lunch", "invoice"]), max_size=3).map(" ".join),
        model=st.sampled_from(["default", "shop"]),
        user_id=st.sampled_from([None, "ann", "ann", "ann", "bob"]),
        timestamp=st.sampled_from([None, 0, 1e6, 1e6]),
        labels=st.sampled_from([None, None, ["c"]]),
    ),
    st.builds("default:{}".format, st.integers(0, 40)),
    st.sampled_from([None, ModelSettings(base="default")]),
)


@settings(max_examples=10)
@given(st.lists(STEPS, min_size=30, max_size=120), st.sampled_from([0.004, 32]), st.booleans())
def test_models_depend_only_on_the_live_labels_and_settings(steps, megabytes, multi_label):
    old, new = (Tagger(TaggerOptions(max_model_megabytes=megabytes)) for _ in range(2))
    for tagger in old, new:
        tagger.configure("default", ModelSettings(max_age_days=1, multi_label=multi_label))
    live = {}
    for step in steps:
        if isinstance(step, Label | str):
            key, label = (step.key, step) if isinstance(step, Label) else (step, None)
            old.apply([(0, key, label)])
            live.pop(key, None)
            live[key] = label
        else:
            old.configure("shop", step)
            old.train_step()
    new.configure("shop", old.settings().get("shop"))
    for tagger in old, new:
        tagger.expire(3 * 86_400)
    new.apply([(0, key, label) for key, label in live.items()])
    assert not new.needs_reload
    if not old.needs_reload:
        assert train(old).models() == train(new).models()
        assert all(answers(old, name) == answers(new, name) for name in ("default", "shop"))
