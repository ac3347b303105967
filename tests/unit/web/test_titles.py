import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.recommend.catalog import Catalog
from palate.recommend.options import ContentOptions
from palate.records import Item
from palate_service.web import titles

TEXTS = st.text("aÁbß- \n", max_size=6)
IDS = st.text("abc", min_size=1, max_size=2)
CHANGES = st.lists(st.tuples(IDS, st.booleans(), TEXTS), max_size=10)
FILMS = [
    "Wall Street",
    "WALL·E (2008)",
    "Napoleon",
    "Léon: The Professional",
    "Ocean's Eleven",
    "Schindler’s List",
    "Spider Man",
    "Face/Off",
    "Smørrebrød på Łódź",
    "İstanbul Hatırası",
    "Ёлки",
    "ガメラ",
    "カメラ",
]


@pytest.fixture(autouse=True, scope="module")
def small_pages():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(titles, "PAGE_ROWS", 3)
        yield


def find(query):
    catalog = Catalog(ContentOptions())
    catalog.apply([(str(n), Item(str(n), title)) for n, title in enumerate(FILMS)])
    item_ids, is_complete = asyncio.run(titles.TitleSearch(catalog).find(query))
    return [catalog.title(item_id) for item_id in item_ids], is_complete


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Wall-E", ["WALL·E (2008)", "Wall Street"]),
        ("walle", ["WALL·E (2008)"]),
        ("Leon", ["Léon: The Professional", "Napoleon"]),
        ("le\u0301on professional", ["Léon: The Professional"]),
        ("Ocean’s", ["Ocean's Eleven"]),
        ("oceanʼs", ["Ocean's Eleven"]),
        ("schindler's", ["Schindler’s List"]),
        ("schindlers", ["Schindler’s List"]),
        ("spider-man", ["Spider Man"]),
        ("ＦＡＣＥ off", ["Face/Off"]),
        ("smorrebrod pa lodz", ["Smørrebrød på Łódź"]),
        ("istanbul hatirasi", ["İstanbul Hatırası"]),
        ("елки", ["Ёлки"]),
        ("ガメラ", ["ガメラ"]),
        ("2 ", ["Napoleon", "WALL·E (2008)"]),
        ("?!", []),
        (" ", FILMS),
    ],
)
def test_case_accents_and_punctuation_are_ignored_and_the_phrase_comes_first(query, expected):
    assert find(query) == (expected, True)


def test_a_search_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr(titles, "ENOUGH_MATCHES", 4)
    assert find("") == (FILMS[:6], False)


@given(st.lists(st.tuples(CHANGES, TEXTS), max_size=4))
def test_search_agrees_with_a_plain_scan_as_the_catalog_changes(rounds):
    def plain(text, hyphen):
        return text.casefold().replace("á", "a").replace("-", hyphen)

    catalog = Catalog(ContentOptions())
    search = titles.TitleSearch(catalog)
    for changes, query in rounds:
        catalog.apply([(i, Item(i, title) if kept else None) for i, kept, title in changes])
        names = {i: plain(catalog.title(i) or i, "") for i in catalog.ids if i}
        words = plain(query, " ").split() or query.split()
        matches = {i for i, name in names.items() if all(word in name for word in words)}
        expected = matches | ({query.strip()} & names.keys())
        assert sorted(asyncio.run(search.find(query)).item_ids) == sorted(expected)
