import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palate.classify.model import scoring
from palate.records import Label, Message

# Model-labelled: spam, ham, and a spam message that is not among them.
LANGUAGES = {
    "chinese": (
        ["恭喜您中奖了请点击领取", "免费领取现金红包"],
        ["明天下午开会", "今晚一起吃饭吗"],
        "快来领取大奖",
    ),
    "japanese": (
        ["今すぐ無料で登録", "無料プレゼント当選"],
        ["明日の会議は十時です", "駅で待っています"],
        "完全無料です",
    ),
    "korean": (
        ["무료쿠폰을 받으세요", "대출 무료상담"],
        ["내일 회의가 있어요", "점심 같이 먹자"],
        "쿠폰이 무료입니다",
    ),
    "thai": (["รับเงินรางวัลฟรีวันนี้", "สมัครฟรีรับโบนัส"], ["พรุ่งนี้ประชุมกี่โมง", "เย็นนี้กินข้าวกันไหม"], "แจกโบนัสฟรี"),
    "russian": (
        ["Бесплатный подарок", "Вы выиграли приз"],
        ["Встреча завтра", "Позвони маме"],
        "ПОДАРКИ БЕСПЛАТНО",
    ),
}


@pytest.fixture(scope="module")
def sms(taught, public):
    return taught(public("sms"))


def tag(tagger, text, fields=None):
    return tagger.tag([Message("1", text, fields)])[0]


def two_sided(spam, ham):
    pairs = [(text, "spam") for text in spam] + [(text, "ham") for text in ham]
    return [Label(n, label, text) for n, (text, label) in enumerate(pairs)]


@pytest.mark.parametrize("language", LANGUAGES)
def test_any_script_is_tagged_with_evidence_from_the_message(taught, language):
    spam, ham, message = LANGUAGES[language]
    tagger = taught(two_sided(spam, ham))
    answer = tag(tagger, message)
    assert (answer.label, tag(tagger, ham[0][2:]).label) == ("spam", "ham")
    assert answer.evidence
    assert all(len(phrase) > 1 and phrase in message.lower() for phrase in answer.evidence)


def test_evidence_is_the_words_that_decided(sms):
    answer = tag(sms, "Hello, you have a GUARANTEED prize to claim")
    assert (answer.label, answer.sure) == ("spam", True)
    assert sorted(answer.evidence) == ["claim", "guaranteed", "prize"]


@pytest.mark.parametrize("text", ["", "  \u200b", "?!.", "qzxv wkjq", "gooding lovingest.", "未知"])
def test_empty_or_wholly_unknown_text_is_never_sure(taught, public, text):
    answer = tag(taught(public("sms")[:500], sure_confidence=0), text)
    assert not answer.sure
    assert answer.confidence <= 0.75


@pytest.mark.parametrize(
    ("spams", "hams", "sure"), [(10, 10, True), (9, 50, False), (50, 9, False)]
)
def test_a_sure_tag_needs_enough_examples_on_both_sides(taught, spams, hams, sure):
    spam, ham = [f"win cash {n}" for n in range(spams)], [f"at lunch {n}" for n in range(hams)]
    assert tag(taught(two_sided(spam, ham)), "win cash").sure is sure


@pytest.mark.parametrize(
    ("thresholds", "sure"),
    [
        ({"spam": 1}, False),
        ({"ham": 1, "x:spam": 1}, True),
        ({"spam": 1, "default:spam": 0.6}, True),
    ],
)
def test_a_label_can_have_its_own_threshold(taught, thresholds, sure):
    labels = two_sided([f"win cash {n}" for n in range(30)], [f"lunch {n}" for n in range(30)])
    assert tag(taught(labels, sure_confidence_by_label=thresholds), "win cash").sure is sure


def test_a_model_with_fewer_than_two_labels_does_not_guess(taught):
    labels = [*two_sided(["cash"], ["lunch"]), Label(1, "spam", "cash", model="young")]
    messages = [Message(n, "cash", model=m) for n, m in enumerate(["young", "default", "none"] * 2)]
    tags = taught(labels).tag(messages)
    assert [(x.message_id, x.model) for x in tags] == [(x.message_id, x.model) for x in messages]
    assert [x.label for x in tags] == [None, "spam", None] * 2
    assert [bool(x.reason) for x in tags] == [True, False, True] * 2


def test_a_sender_decides_however_long_the_text(taught):
    chance = random.Random(0)

    def noise():
        return " ".join(f"w{chance.randrange(300)}" for _ in range(200))

    senders = ["ann@work.example", "deals@shop.example"]
    tagger = taught([Label(n, n % 2, noise(), {"sender": senders[n % 2]}) for n in range(100)])
    for label, sender in enumerate(senders):
        answer = tag(tagger, noise(), {"sender": sender})
        assert (answer.label, answer.sure) == (str(label), True)
        assert answer.evidence[0] == f"sender: {sender}"


def test_numbers_never_seen_fall_into_learned_ranges(taught):
    prices = [random.Random(n).uniform(1, 1000) for n in range(400)]
    tagger = taught(
        [Label(n, "dear" if x >= 300 else "cheap", "", {"price": x}) for n, x in enumerate(prices)]
    )
    answers = [tag(tagger, "", {"price": price}) for price in (12.34, 250, 345.6, 999)]
    assert [answer.label for answer in answers] == ["cheap", "cheap", "dear", "dear"]
    assert answers[1].evidence in (["price: 200 to 300"], ["price: 128 to 256"])


@settings(max_examples=50)
@given(st.lists(st.text() | st.text("win \t\n\x1c\x1d\x1e£免\u0301"), max_size=6), st.text())
def test_any_messages_get_the_same_tags_together_as_alone(sms, texts, value):
    messages = [
        Message(n, text, {value: [value, n]} if n % 2 else None) for n, text in enumerate(texts)
    ]
    tags = sms.tag(messages)
    assert tags == [sms.tag([message])[0] for message in messages]
    for answer in tags:
        assert answer.confidence == answer.scores[answer.label] == max(answer.scores.values())
        assert sum(answer.scores.values()) == pytest.approx(1, abs=1e-5)


def test_tags_do_not_depend_on_what_the_cache_holds(taught, public, monkeypatch):
    labels = public("banking77")
    messages = [Message(x.message_id, x.text) for x in labels[1000:3000]]
    tagger = taught(labels[:1000])
    expected = tagger.tag(messages)
    assert tagger.tag(messages[::-1]) == expected[::-1]
    monkeypatch.setattr(scoring, "MAX_CACHED_SCORES", 77 * 300)
    tagger = taught(labels[:1000])
    assert [x for n in range(0, 2000, 5) for x in tagger.tag(messages[n : n + 5])] == expected


@pytest.mark.parametrize("estimator", ["bayes", "classic"])
def test_a_tag_stays_small_for_a_huge_message_and_many_labels(taught, estimator):
    word = "x" * 4000
    labels = [Label(n, f"{n:0256}", f"w{n}") for n in range(999)]
    tagger = taught([*labels, Label("long", "long", word, {word: word})], tagger=estimator)
    answer = tag(tagger, f"{word} " * 250, {word: [word] * 100})
    assert answer.label == "long"
    assert len(msgspec.json.encode(answer)) < 4000


def test_classic_follows_its_formula(taught):
    spam, ham = ["Cash, cash & prizes!", "the e-mail cash"], ["Lunch", "lunch cash", "don't", "x"]
    answer = tag(taught(two_sided(spam, ham), tagger="classic"), "The CASH cash email zebra")
    for_spam = (2 / 2) ** 2 * (1 / 2) * (0.25 / 2)
    for_ham = (1 / 4) ** 2 * (0.25 / 4) * (0.25 / 4)
    assert answer.scores["spam"] == pytest.approx(for_spam / (for_spam + for_ham), abs=1e-6)
    assert answer.evidence == ["cash", "email"]
