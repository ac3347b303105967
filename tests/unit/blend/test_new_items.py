import pytest

from palate.recommend.recommender import Recommender
from palate.records import Filters, Item
from tests.unit.blend.world import NOW, Site, library, reads

DAY = 86_400
USERS = [f"user{number}" for number in range(150)]


@pytest.fixture(scope="module")
def author():
    return Site().play(reads("topic"))


def started(author, *arrivals):
    """A worker that has ranked nothing yet. An arrival is a time and the items that came then."""
    site = Site([])
    for time, items in arrivals:
        site.add(*items, arrived_at=time)
    site.catalog.refit()
    site.blend.restore(author.blend.snapshot())
    site.profiles = dict(author.profiles)
    return site


def lists_of(site, now=NOW, **filters):
    recommender, profiles = Recommender(site.catalog, site.blend), map(site.profile, USERS)
    lists = recommender.recommend(list(profiles), 10, Filters(**filters), now).items
    return [[place.item_id for place in listed] for listed in lists]


def share_with(site, item_id, **arguments):
    return sum(item_id in listed for listed in lists_of(site, **arguments)) / len(USERS)


def stock(name, **fields):
    return [Item(f"{name}{number}", text=f"{name}{number}", **fields) for number in range(256)]


@pytest.mark.parametrize("published_at", [None, NOW, NOW - 3 * DAY])
@pytest.mark.parametrize("restarted", [False, True])
def test_an_arrival_has_a_place_in_one_list_in_four_for_two_days(author, published_at, restarted):
    old = stock("old", published_at=NOW - 400 * DAY)
    hidden = stock("soon", available=False, published_at=NOW + 30 * DAY)
    site = started(author, (NOW - 9 * DAY, library() + old + hidden))
    if not restarted:
        lists_of(site)
    site.add(Item("new", text="unheard", published_at=published_at), arrived_at=NOW)
    assert 0.15 < share_with(site, "new") < 0.35
    site.add(Item("new", text="edited", published_at=published_at), arrived_at=NOW + 3 * DAY)
    assert share_with(site, "new", now=NOW + 3 * DAY) == 0


def test_new_items_that_are_filtered_out_or_read_take_no_turn(author):
    site = started(author, (NOW - 9 * DAY, library()), (NOW - 60, [Item("new", text="unheard")]))
    site.add(*stock("banned", tags=["ban"], published_at=NOW), *stock("hit", published_at=NOW))
    for number in range(256):
        site.do(f"fan{number}", "read", f"hit{number}")
    assert share_with(site, "new", exclude_tags=("ban",)) > 0.15


def test_a_scheduled_item_is_new_when_its_date_comes(author):
    site = started(author, (NOW, [*library(), Item("due", text="due", published_at=NOW + DAY)]))
    assert share_with(site, "due") == 0
    assert share_with(site, "due", now=NOW + DAY) > 0.15


@pytest.mark.parametrize("seconds_apart", [0, 0.001, 1])
def test_nothing_in_an_import_is_new(author, seconds_apart):
    items = library() + stock("unread")
    site = started(author)
    assert lists_of(site, now=NOW - DAY) == [[]] * len(USERS)
    for number, item in enumerate(items):
        site.add(item, arrived_at=NOW - 600 + number * seconds_apart)
    site.catalog.refit()
    assert lists_of(site) == lists_of(started(author, (None, items)))


def test_a_catalog_that_grew_for_a_year_has_new_items(author):
    arrivals = [(NOW - (303 - day) * DAY, [item]) for day, item in enumerate(library())]
    site = started(author, *arrivals, (NOW, [Item("new", text="unheard")]))
    assert share_with(site, "new") > 0.15


@pytest.mark.parametrize("arrived_at", [NOW - 9 * DAY, NOW])
def test_one_user_cannot_put_items_in_every_list(arrived_at):
    site = started(Site().play(reads("fashion")), (NOW - 9 * DAY, library()))
    spam = [f"spam{number}" for number in range(40)]
    for name in spam:
        site.add(Item(name, text=name), arrived_at=arrived_at)
        site.do("eve", "read", name)
    places = [len(set(spam) & set(listed)) for listed in lists_of(site)]
    assert max(places) == 1
    assert sum(places) < 0.35 * len(USERS)
    assert not set(spam) & set(site.ids("newcomer"))
    site.do("bob", "read", spam[-1]).do("cat", "read", spam[-1])
    assert share_with(site, spam[-1]) > 0.5


def test_a_new_duplicate_of_a_listed_item_gets_no_free_place(author):
    site = started(author, (NOW - 9 * DAY, library()))
    twin = library()[0]
    site.add(Item("new", text=twin.text, tags=twin.tags), arrived_at=NOW)
    assert share_with(site, "new") > 0.15
    assert not any({"new", twin.item_id} <= set(listed) for listed in lists_of(site))
