"""A model is a function of the live labels, whatever came and went before."""

import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palate.classify.model.examples import ExampleStore, StoredExample, cost
from palate.classify.options import TaggerOptions
from palate.classify.tagger import Tagger
from palate.records import Label, Message

WORDS = ["cash", "prize", "lunch", "meeting", "invoice", "免费", "42"]
PROBES = [
    Message(n, text, {"size": 3}, model)
    for model in "mn"
    for n, text in enumerate([*WORDS, " ".join(WORDS), ""])
]

texts = st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join)
fields = st.sampled_from([None, {"size": 3}, {"size": 50, "from": "ann"}])
labels = st.builds(
    Label, st.integers(0, 14), st.sampled_from("aaabbcd"), texts, fields, st.sampled_from("mmmn")
)
# A label, whether to unlearn its key instead, and what the worker does next.
histories = st.lists(
    st.tuples(labels, st.sampled_from([0, 0, 0, 1]), st.sampled_from(["", "", "tag", "train"])),
    min_size=10,
    max_size=50,
)


def put(tagger, *labels):
    return tagger.apply([(n, label.key, label) for n, label in enumerate(labels)])


@pytest.mark.parametrize(
    "options",
    [{}, {"max_model_megabytes": 0.0015, "max_labels": 3}, {"tagger": "classic"}],
    ids=str,
)
@settings(max_examples=25)
@given(history=histories)
def test_an_old_worker_agrees_with_a_new_one_that_reads_the_compacted_topic(
    taught, options, history
):
    old, live, batch = Tagger(TaggerOptions(**options)), {}, []
    for offset, (label, unlearn, then) in enumerate([*history, (Label(0, "a", ""), 1, "tag")]):
        batch.append((offset, label.key, None if unlearn else label))
        if then:
            refused = old.apply(batch)
            for _, key, kept in (change for change in batch if change[0] not in refused):
                live.pop(key, None)
                live |= {key: kept} if kept else {}
            batch = []
            old.tag(PROBES) if then == "tag" else old.train_step()
    new = taught(live.values(), **options)
    assert not new.needs_reload
    if not old.needs_reload:
        while not old.trained:
            old.train_step()
        assert old.models() == new.models()
        assert old.tag(PROBES) == new.tag(PROBES)


@given(
    st.lists(st.tuples(st.integers(0, 30), st.sampled_from("aaaabbc "), st.integers(0, 400))),
    st.integers(100, 5000),
)
def test_each_label_counts_its_newest_examples_within_a_fair_share(changes, budget):
    store, live = ExampleStore(budget), {}
    for key, label, length in changes:
        live.pop(str(key), None)
        store.remove(str(key))
        if label != " ":
            live[str(key)] = label, "x" * length
            store.put(str(key), StoredExample((label,), "x" * length, timestamp=key))
        store.enforce_budget()
    if store.needs_reload:
        return

    sizes = [sum(cost(text) for own, text in live.values() if own == label) for label in "abc"]
    share = max(n for n in range(budget + 1) if sum(min(size, n) for size in sizes) <= budget)
    expected, newer = set(), dict.fromkeys("abc", 0)
    for key, (label, text) in reversed(live.items()):
        expected |= {key} if newer[label] <= share else set()
        newer[label] += cost(text)
    assert {str(example.timestamp) for example in store.active()} == expected


def test_unlearning_and_replaying_leave_the_tags_exactly_as_they_were(taught, public):
    sms = public("sms")
    messages = [Message(x.message_id, x.text) for x in sms[-300:]]
    tagger = taught(sms[:1000])
    before = tagger.tag(messages)
    put(tagger, *sms[1000:1100], Label("odd", "another", "a third label"))
    assert tagger.tag(messages) != before
    put(tagger, *reversed(sms[:500]))
    tagger.apply([(0, key, None) for key in ["default:odd", *(x.key for x in sms[1000:1100])]])
    while not tagger.trained:
        tagger.train_step()
    assert tagger.tag(messages) == before


def test_tagging_in_the_midst_of_calibration_disturbs_neither(taught, public):
    sms = public("sms")
    messages = [Message(x.message_id, x.text) for x in sms[-100:]]
    tagger = taught(sms[:900])
    tagger.tag(messages)
    put(tagger, *sms[900:1000])
    meanwhile = []
    while not tagger.trained:
        meanwhile.append(tagger.tag(messages))
        tagger.train_step()
    assert len(meanwhile) > 20
    assert all(tags == meanwhile[0] for tags in meanwhile)
    assert tagger.tag(messages) == taught(sms[:1000]).tag(messages)


def test_a_label_counts_at_once_and_a_second_one_replaces_it(taught, public):
    tagger, message = taught(public("sms")), Message(1, "zorblat quuxify")
    for name in "spam", "ham", "brand new":
        put(tagger, Label("x", name, message.text))
        assert tagger.tag([message])[0].label == name
        assert not tagger.trained


def test_a_flood_of_one_label_does_not_starve_a_rare_one(taught):
    rare = [Label(f"r{n}", "fraud", f"wire money {n}") for n in range(5)]
    flood = [Label(n, "fine", f"hello {n}") for n in range(3000)]
    tagger = taught(rare + flood, max_model_megabytes=0.05)
    summary = tagger.models()["default"]
    assert summary.examples["fraud"] == 5
    assert summary.megabytes == pytest.approx(0.05, rel=0.02)
    assert tagger.tag([Message(1, "wire money")])[0].label == "fraud"


def test_a_reload_is_asked_for_only_once_the_reserve_is_spent(taught):
    labels = [Label(n, "a", f"text {n:03}") for n in range(500)]
    tagger = taught(labels, max_model_megabytes=100 * cost("text 000") / 1e6)
    tagger.apply([(0, label.key, None) for label in labels[-40:]])
    assert not tagger.needs_reload
    tagger.apply([(0, label.key, None) for label in labels[-60:]])
    assert tagger.needs_reload


@pytest.mark.parametrize("estimator", ["bayes", "classic"])
def test_memory_levels_off_under_endless_new_words(estimator):
    tagger, peaks = Tagger(TaggerOptions(tagger=estimator, max_model_megabytes=0.03)), []
    tagger.warm_up()
    tracemalloc.start()
    try:
        for start in range(0, 3000, 150):
            numbers = range(start, start + 150)
            put(tagger, *(Label(n, n % 3, f"w{n * 7919} v{n * 104729}") for n in numbers))
            tagger.tag([Message(1, f"w{start}")])
            peaks.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(peaks[10:]) < 1.3 * max(peaks[:5])


def test_a_change_past_a_limit_is_refused_and_the_earlier_label_stays(taught):
    tagger = taught(
        [Label(1, "a", ""), Label(2, "a", ""), Label(3, "b", "")], max_labels=2, max_models=1
    )
    refused = put(tagger, Label(1, "c", ""), Label(4, "b", ""), Label(1, "a", "", model="other"))
    assert refused.keys() == {0, 2}
    assert "max_labels" in refused[0]
    assert "max_models" in refused[2]
    assert tagger.models()["default"].examples == {"a": 2, "b": 2}


def test_a_label_or_model_that_is_emptied_makes_room(taught):
    tagger = taught([Label(1, "a", ""), Label(2, "b", "")], max_labels=2, max_models=1)
    assert put(tagger, Label(2, "c", "")) == {}
    tagger.apply([(0, "default:1", None), (1, "default:2", None), (2, "no such key", None)])
    assert put(tagger, Label(1, "a", "", model="other")) == {}
    assert list(tagger.models()) == ["other"]
