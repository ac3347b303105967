import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.recommend.catalog import Catalog
from palate.recommend.options import ContentOptions
from palate.records import Item
from palate_service.web import titles

TEXTS = st.text("aAbß \n", max_size=6)
IDS = st.text("abc", min_size=1, max_size=2)
CHANGES = st.lists(st.tuples(IDS, st.booleans(), TEXTS), max_size=10)


@pytest.fixture(autouse=True, scope="module")
def small_pages():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(titles, "PAGE_ROWS", 3)
        yield


@given(st.lists(st.tuples(CHANGES, TEXTS), max_size=4))
def test_search_agrees_with_a_plain_scan_as_the_catalog_changes(rounds):
    catalog = Catalog(ContentOptions())
    search = titles.TitleSearch(catalog)
    for changes, query in rounds:
        catalog.apply([(i, Item(i, title) if kept else None) for i, kept, title in changes])
        names = {i: (catalog.title(i) or i).casefold() for i in catalog.ids if i}
        words = query.casefold().split()
        matches = [i for i, name in names.items() if all(word in name for word in words)]
        if words:
            matches.sort(key=lambda i: len(names[i]))
        expected = dict.fromkeys([query] * (query in catalog) + matches)
        assert asyncio.run(search.find(query, 100)) == list(expected)
