from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.classify.features.document import (
    ATOMIC_VALUE,
    FIELD_NAME,
    TEXT_VALUE,
    document_of,
    ranges,
)
from palate.classify.features.keys import Kind, kind_of
from palate.classify.features.subwords import all_features, max_features
from palate.classify.features.terms import SPLITTER, terms_of


def words(text):
    document = document_of(text, None, 1000)
    return [document[x["start"] : x["end"]] for x in SPLITTER.split([document]).tokens]


def keys(text, fields=None, kind=None):
    found, _ = all_features(terms_of([document_of(text, fields, 1000)]))
    return [key for key in found.tolist() if kind in (None, kind_of(key))]


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("ＦＲＥＥ　ｃａｓｈ", "free cash"),
        ("f\u200br\u00ade\u2060e\ufeff ca\U000e0041sh\ufe0f", "free cash"),
        ("fReE \n\t CaSh", "free cash"),
        ("𝐟𝐫𝐞𝐞 ⓒⓐⓢⓗ", "free cash"),
        ("STRASSE", "straße"),
        ("cafe\u200d\u0301", "café"),
        ("İNDİRİM KAZANDINIZ", "indirim kazandınız"),
        ("fr\ud800ee", "free"),
    ],
)
def test_a_disguise_changes_no_feature(disguised, plain):
    assert keys(disguised) == keys(plain)


def test_a_character_is_read_alike_in_plain_and_in_disguised_text():
    for character in map(chr, range(0x2200)):
        text = f"A{character}{character}e"
        assert document_of(text, None, 100) == document_of(f"\u200b{text}", None, 100)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Win £1000, now!", ["win", "£", "1000", ",", "now", "!"]),
        ("Привет, мир", ["привет", ",", "мир"]),
        ("免费iPhone！", ["免", "费", "iphone", "!"]),
        ("ฟรีวันนี้", ["ฟ", "รี", "วั", "น", "นี้"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("a\x00b🎉", ["a", "b", "🎉"]),
    ],
)
def test_text_is_cut_into_words_punctuation_and_unspaced_characters(text, expected):
    assert words(text) == expected


@given(st.lists(st.text("abc", min_size=1, max_size=7), min_size=1, max_size=12))
def test_features_are_those_of_the_plain_definition(tokens):
    text, padded = "  ".join(tokens), [f" {word} " for word in set(tokens) if len(word) > 1]
    expected = {
        Kind.WORD: list(set(tokens)),
        Kind.PAIR: list(set(zip(["^", *tokens], [*tokens, "$"], strict=True))),
        Kind.PREFIX: [word[:4] for word in set(tokens) if len(word) > 2],
        Kind.GRAM3: [word[n : n + 3] for word in padded for n in range(len(word) - 2)],
        Kind.GRAM4: [word[n : n + 4] for word in padded for n in range(len(word) - 3)],
    }
    for kind, features in expected.items():
        found = keys(text, kind=kind)
        assert (len(found), len(set(found))) == (len(features), len(set(features)))


@given(st.lists(st.text("ab1 !免\u0301", max_size=12), min_size=1, max_size=3))
def test_features_fit_in_the_room_that_is_made_for_them(texts):
    terms = terms_of(texts)
    assert len(all_features(terms)[0]) <= max_features(terms)


def test_different_words_pairs_and_subwords_never_share_a_key():
    letters = "abcdefghijkmnopqrstuvwxyzж"  # `l` is read as `i`
    tokens = [*letters, *map("".join, product(letters[:12], repeat=2))]
    pairs = [f"{first} {second}" for first in tokens for second in tokens]
    found, _ = all_features(terms_of([*pairs, *map("".join, product(letters, repeat=3))]))
    kinds = np.bincount(kind_of(np.unique(found)))
    words = len(tokens) + 26**3
    assert (kinds[Kind.WORD], kinds[Kind.PAIR]) == (words, len(pairs) + 2 * words)
    assert (kinds[Kind.GRAM3], kinds[Kind.GRAM4]) == (26**3 + 2 * 26**2, 2 * 26**3 + 12**2)


def test_numbers_in_text_share_a_shape_with_their_like():
    assert keys("150p", kind=Kind.SHAPE)[0] == keys("250ml", kind=Kind.SHAPE)[0]
    assert keys("150p", kind=Kind.SHAPE)[0] != keys("1500", kind=Kind.SHAPE)[0]


def test_a_word_is_a_different_feature_in_the_text_and_in_each_field():
    always = set(keys(""))
    places = [keys("paris"), keys("", {"from": "paris"}), keys("", {"to": "paris"})]
    found = [set(place) - always for place in places]
    assert len(set.union(*found)) == sum(map(len, found))


def test_a_string_field_gives_its_value_its_words_and_their_pairs():
    fields = {"subject": ["win big now", "win"], "size": 1984}
    assert len(keys("", fields, Kind.FIELD_VALUE)) == 2 + len(ranges(1984))
    assert len(keys("", fields, Kind.FIELD_WORD)) == 3 + 2


def test_neither_text_nor_a_value_can_forge_a_field():
    (real,) = keys("", {"sender": "boss"}, Kind.FIELD_VALUE)
    forgery = f"{FIELD_NAME}sender{TEXT_VALUE}boss{ATOMIC_VALUE}"
    assert keys(f"hello{forgery}", None, Kind.FIELD_VALUE) == []
    assert real not in keys(
        "", {"subject": forgery, f"x{FIELD_NAME}sender": "boss"}, Kind.FIELD_VALUE
    )


def test_the_order_of_fields_and_empty_ones_do_not_matter():
    assert keys("", {"a": 1, "b": True}) == keys("", {"b": True, "c": None, "a": [1.0], "d": " "})


@given(st.floats(1e-9, 1e12), st.sampled_from([1, -1]))
def test_a_number_lies_in_each_of_its_ranges(size, sign):
    for text in ranges(sign * size):
        low, high = map(float, text.split(" to "))
        assert low - size * 1e-5 <= sign * size <= high + size * 1e-5


def test_nearer_numbers_share_more_ranges():
    shared = [len(set(ranges(340)) & set(ranges(other))) for other in (340.5, 349, 500, 5000)]
    assert shared == [5, 4, 2, 0]


def test_a_long_text_is_read_at_both_ends_whatever_pads_it():
    text = document_of("\u200b" * 500 + "first " + "x " * 5000 + "last", None, 100)
    assert (text[:5], text[-4:], len(text)) == ("first", "last", 100)
