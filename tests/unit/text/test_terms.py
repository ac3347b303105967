import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from palate.text.normalising import normalised
from palate.text.terms import Tokeniser


def terms_of(texts, stop_words=(), ngrams=1):
    found = Tokeniser(stop_words, ngrams).terms(texts)
    names = found.spelled(np.arange(len(found.keys)))
    assert len(set(names)) == len(set(found.keys)) == len(set(zip(names, found.keys, strict=True)))
    ends = found.lengths.cumsum()
    return [names[end - length : end] for length, end in zip(found.lengths, ends, strict=True)]


@given(
    st.lists(st.text("abAB1_ -'\n") | st.text(st.characters(codec="ascii"))),
    st.sampled_from([[], ["ab", "aa"]]),
    st.integers(1, 3),
)
def test_ascii_gives_the_same_terms_as_scikit_learn(texts, stop_words, ngrams):
    analyse = CountVectorizer(stop_words=stop_words, ngram_range=(1, ngrams)).build_analyzer()
    found = terms_of(texts, stop_words, ngrams)
    assert [sorted(terms) for terms in found] == [sorted(analyse(text)) for text in texts]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Café CAFE\u0301", ["café", "café"]),
        ("Война и мир", ["война", "мир"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("كِتَاب جديد", ["كِتَاب", "جديد"]),
        ("한국어 사전", ["한국어", "사전"]),
        ("東京タワー", ["東京", "京タ", "タワ", "ワー"]),
        ("猫、Python入門", ["猫", "python", "入門"]),
        ("กินข้าว", ["กิน", "นข้", "ข้า", "าว"]),
        ("ＰＹＴＨＯＮ ｶﾞｽ", ["python", "ガス"]),
        ("Palate™ ❤️ 1️⃣ \u0301\u0301", ["palate"]),
    ],
)
def test_other_scripts_give_sensible_terms(text, terms):
    assert terms_of([text]) == [terms]


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
@pytest.mark.parametrize("phrase", ["cafe\u0301s\n", "한국어 사전 ", "東京ガス", "ｶﾞｽ。"])
def test_long_texts_are_normalised_as_if_whole(form, phrase):
    text = unicodedata.normalize("NFD", phrase * 999)
    assert normalised(form, text) == unicodedata.normalize(form, text)


def test_a_long_run_of_marks_is_never_sorted_whole():
    ((term,),) = terms_of(["x" + "\u0301" * 5_000 + "\u0323" * 5_000])
    assert len(term) == 10_001
    assert term.index("\u0323") > 4_000  # sorting would bring these to the front


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Die Hard", ["die", "hard"]),
        ("The Man Who Sold the War", ["man", "sold", "war"]),
        ("Die Blechtrommel und der Zauberberg", ["blechtrommel", "zauberberg"]),
        ("Der Untergang", ["untergang"]),
        ("Cidade de Deus", ["cidade", "deus"]),
        ("Os dados da nuvem", ["dados", "nuvem"]),
    ],
)
def test_a_text_loses_the_stop_words_of_its_own_language(text, terms):
    assert terms_of(["der die das", text], stop_words=None)[1] == terms


def test_stop_words_are_folded_like_the_text():
    assert terms_of(["Über the Fox don't"], {"U\u0308BER", "don't"}) == [["the", "fox"]]


@given(st.lists(st.text(st.characters())))
def test_any_text_has_the_same_terms_alone_and_in_a_batch(texts):
    assert terms_of(texts, ngrams=2) == [terms_of([text], ngrams=2)[0] for text in texts]
