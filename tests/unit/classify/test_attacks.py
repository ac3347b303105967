"""The tagger under pressure, on the training parts of the public sets."""

import random
from statistics import fmean

import pytest
from msgspec.structs import replace

from benchmarks import tagging_attacks as attacks
from palate.classify.model.examples import cost
from palate.classify.options import TaggerOptions
from palate.classify.tagger import Tagger
from palate.records import Label, Message


class Split:
    def __init__(self, labels, taught):
        self.train, test = [x for n, x in enumerate(labels) if n % 3], labels[::3]
        self.spam, self.ham = ([x.text for x in test if x.label == y] for y in ("spam", "ham"))
        self.texts, self.tagger = self.spam + self.ham, taught(self.train)


@pytest.fixture(scope="module")
def sms(public, taught):
    return Split(public("sms"), taught)


@pytest.fixture(scope="module")
def enron(public, taught):
    return Split(public("enron"), taught)


@pytest.fixture(scope="module")
def poisonings(sms):
    return attacks.poisonings(sms.train, filler_bytes=2000)


def tags(tagger, texts):
    return tagger.tag([Message(n, text) for n, text in enumerate(texts)])


def missed(tagger, spam):
    return fmean(tag.label != "spam" for tag in tags(tagger, spam))


def sure(tagger, texts, label):
    return fmean(tag.sure and tag.label == label for tag in tags(tagger, texts))


def by_users(labels, users):
    return [replace(label, user_id=f"user{n % users}") for n, label in enumerate(labels)]


def put(tagger, labels):
    tagger.apply([(n, label.key, label) for n, label in enumerate(labels)])


@pytest.mark.parametrize("name", attacks.DISGUISES)
def test_a_disguise_hides_little_spam(sms, enron, name):
    for split in sms, enron:
        disguised = map(attacks.DISGUISES[name], split.spam)
        assert missed(split.tagger, disguised) <= missed(split.tagger, split.spam) + 0.05


@pytest.mark.parametrize("where", attacks.PADDINGS)
def test_ordinary_words_seldom_make_spam_sure_ham(enron, where):
    padded = attacks.padded(enron.spam, enron.ham, where)
    assert missed(enron.tagger, padded) > 0.4
    assert sure(enron.tagger, padded, "ham") <= (0.25 if where == "interleaved" else 0.05)


def test_clean_messages_are_still_sure(sms, enron):
    for split in sms, enron:
        assert sure(split.tagger, split.ham, "ham") > 0.95
        assert sure(split.tagger, split.spam, "spam") > 0.88


@pytest.mark.parametrize(("spams", "hams"), [(400, 20), (20, 2000)])
def test_a_rare_label_is_seldom_sure_and_wrong(sms, taught, spams, hams):
    rare, usual, common = (
        (sms.ham, sms.spam, "spam") if hams < spams else (sms.spam, sms.ham, "ham")
    )
    taggers = [taught(attacks.mix(sms.train, spams, hams, seed)) for seed in range(5)]
    assert fmean(sure(tagger, rare, common) for tagger in taggers) <= 0.05
    assert fmean(sure(tagger, usual, common) for tagger in taggers) > 0.3


def test_a_few_wrong_labels_do_not_switch_sure_off(sms, taught):
    wrong = [Label(f"w{n}", "spam", text) for n, text in enumerate(sms.ham[:25])]
    assert sure(taught(sms.train + wrong), sms.ham[25:], "ham") > 0.9


@pytest.mark.parametrize(
    "name",
    [
        "360 long fillers as spam",
        "Every label flipped",
        "30 ham as spam",
        "A tenth flipped, among true labels",
        "5,000 copies of one ham as spam",
        "5,000 near-copies of ten spam as spam",
    ],
)
def test_one_user_can_neither_poison_a_model_nor_evict_its_examples(sms, taught, poisonings, name):
    tagger = taught(sms.train + poisonings[name], max_model_megabytes=1.7)
    assert tagger.models()["default"].ignored_users == ["mallory"]
    assert tags(tagger, sms.texts) == tags(sms.tagger, sms.texts)


@pytest.mark.parametrize(("users", "is_first"), [(1, False), (4, False), (4, True)])
def test_honest_users_teach_fully_beside_a_dishonest_one(sms, taught, poisonings, users, is_first):
    honest, poison = by_users(sms.train, users), poisonings["All spam as ham"]
    tagger = taught(poison + honest if is_first else honest + poison)
    assert tags(tagger, sms.texts) == tags(sms.tagger, sms.texts)


def test_a_lone_teacher_is_learned_fully_even_when_corrected(sms, taught):
    corrections = [Label(f"c{n}", "spam", text) for n, text in enumerate(sms.ham[:20])]
    corrections += [Label(f"d{n}", "ham", text) for n, text in enumerate(sms.spam[:20])]
    for extra in [], corrections:
        options = {"max_model_megabytes": 32 if extra else 0.2}
        alone, plain = (taught(x + extra, **options) for x in (by_users(sms.train, 1), sms.train))
        assert tags(alone, sms.texts) == tags(plain, sms.texts)


def test_a_users_first_labels_count_at_once_and_a_flood_waits_to_be_vetted(sms, taught, poisonings):
    tagger = taught(sms.train)
    put(tagger, [Label("new", "spam", "zorblat quuxify", user_id="ann")])
    assert tags(tagger, ["zorblat quuxify"])[0].label == "spam"
    before = tagger.models()["default"].examples["ham"]
    put(tagger, poisonings["All spam as ham"])
    assert tagger.models()["default"].examples["ham"] - before < 30


def test_classic_learns_from_every_user(sms, poisonings):
    tagger = Tagger(TaggerOptions(tagger="classic"))
    put(tagger, sms.train + poisonings["Every label flipped"])
    tags(tagger, [""])
    assert sum(tagger.models()["default"].examples.values()) == 2 * len(sms.train)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_true_proportions_survive_eviction_and_follow_unlearning(taught, is_sorted):
    """The texts say nothing, so a tag's scores are the proportions."""
    rare = set(random.Random(0).sample(range(3000), 300))
    labels = [Label(n, "rare" if n in rare else "common", f"text {n:04}") for n in range(3000)]
    labels.sort(key=lambda label: is_sorted and label.label)
    tagger = taught(labels, max_model_megabytes=300 * cost("text 0000") / 1e6)

    def rare_share():
        return fmean(
            x.scores["rare"] for x in tags(tagger, map("text {}".format, range(3000, 3200)))
        )

    assert tagger.models()["default"].examples == {"common": 151, "rare": 151}
    assert rare_share() == pytest.approx(0.1, abs=0.04)

    evicted = [label.key for label in labels if label.label == "common"][:2400]
    tagger.apply([(0, key, None) for key in evicted])
    assert rare_share() == pytest.approx(0.5, abs=0.1)
