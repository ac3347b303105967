from collections import Counter

import msgspec
import pytest

from palate.recommend.lists.list_ids import ListOrigin, parse_list_id
from palate.recommend.lists.scenarios import (
    MAX_HISTORY,
    MAX_PUBLISHED,
    Scenario,
    Scenarios,
    StoredScenario,
    Variant,
    scenarios_from_toml,
)
from palate.recommend.lists.spec import ListRequest, Pin
from palate.records import Because, Filters, InvalidRecord, Recommendation

USERS = [f"u{n}" for n in range(10_000)]


def split(name, **shares):
    variants = {variant: Variant(share=share) for variant, share in shares.items()}
    stored = StoredScenario(name, Scenario(variants=variants), 1)
    return [stored.origin(user).variant for user in USERS]


def test_users_are_split_by_the_shares():
    counts = Counter(split("home", a=0.7, b=0.2, c=0.1, paused=0))
    assert counts == pytest.approx({"a": 7000, "b": 2000, "c": 1000}, abs=150)


def test_the_splits_of_two_scenarios_are_independent():
    pairs = Counter(zip(split("home", a=0.5, b=0.5), split("mail", a=0.5, b=0.5), strict=True))
    assert list(pairs.values()) == pytest.approx([2500] * 4, abs=150)


def test_a_user_keeps_their_variant_unless_its_share_falls():
    before = split("home", a=0.9, b=0.1)
    assert split("home", b=0.1, a=0.9) == before
    assert ("b", "a") not in zip(before, split("home", a=0.5, b=0.5), strict=True)
    assert "".join(split("home", a=0.5, b=0.5)[:16]) == "abbbbaaaaabbbaaa"


def test_a_variant_overrides_the_scenario_and_a_request_overrides_both():
    variant = Variant(share=1, source="popular", where="price < 5", k=3, include=("title",))
    scenario = Scenario(k=20, where="price < 9", diversity=0.1, variants={"b": variant})
    spec = scenario.spec(10, Filters(), ListRequest(k=4, where="sale"), "b")
    assert (spec.k, spec.source, spec.diversity, spec.include) == (4, "popular", 0.1, ("title",))
    assert (spec.scenario_where, spec.where) == ("price < 5", "sale")

    assert StoredScenario("home", scenario).origin(None).variant is None
    spec = scenario.spec(10, Filters())
    assert (spec.k, spec.source, spec.scenario_where, spec.where) == (20, None, "price < 9", None)


@pytest.mark.parametrize(
    "origin", [ListOrigin("default", 0, None), ListOrigin("a-b_1", 12, "B", "c-t")]
)
def test_a_list_id_gives_back_its_origin_and_no_altered_one_parses(origin):
    list_id = origin.list_id
    assert parse_list_id(list_id) == origin
    for place in range(len(list_id) + 1):
        for insert in ("", "0", ".", " ", "\ud800", "٣", "9" * 5000):
            for altered in (list_id[:place] + insert + list_id[place + cut :] for cut in (0, 1)):
                assert altered == list_id or parse_list_id(altered) is None


def test_a_list_id_carries_the_reasons_of_the_first_hundred_places():
    places = [Recommendation("a", 1, Because("trend")), Recommendation("b", 1)] * 60
    assert parse_list_id(ListOrigin("home", 1, None).list_id_of(places)).reasons == "t-" * 50


def test_a_list_id_cannot_carry_other_text_even_with_a_right_checksum():
    for origin in [("<b>", 1, None), ("home", -1, None), ("home", 1, "x" * 65), ("", 1, None)]:
        assert parse_list_id(ListOrigin(*origin).list_id) is None


def test_a_stored_scenario_remembers_its_latest_changes():
    stored = StoredScenario("home", Scenario())
    assert stored.history == ()
    for revision in range(1, 151):
        stored = stored.revised(Scenario(k=revision), 1000.0 + revision)
    assert [change.revision for change in stored.history] == list(range(150 - MAX_HISTORY, 151))
    assert msgspec.json.decode(msgspec.json.encode(stored), type=StoredScenario) == stored


def test_only_a_change_makes_a_revision_and_a_deleted_one_is_never_reused():
    stored = {}
    scenarios, mail = Scenarios(stored), Scenario(publish=True)
    stored |= scenarios.changes({"mail": mail, "default": Scenario(k=3)}, 1.0)
    assert scenarios.changes({"mail": mail}, 2.0) == {}
    stored |= scenarios.changes({"mail": None, "default": None}, 3.0)
    assert (list(scenarios.all()), scenarios.default.scenario) == (["default"], Scenario())
    stored |= scenarios.changes({"mail": Scenario()}, 4.0)
    assert (scenarios.get("mail").revision, scenarios.get("mail").has_topic) == (3, True)


@pytest.mark.parametrize(
    ("wanted", "reason"),
    [
        ({"unknown": None}, "no scenario"),
        ({f"s{n}": Scenario(publish=True) for n in range(MAX_PUBLISHED)}, "20 published"),
        ({f"s{n}": Scenario() for n in range(1000)}, "1,000 scenarios"),
        ({"home": Scenario(pins=(Pin("x" * 100_000, 1),))}, "bytes"),
    ],
)
def test_changes_past_a_limit_are_refused(wanted, reason):
    with pytest.raises(InvalidRecord, match=reason):
        Scenarios({}).changes(wanted, 1.0)


def test_toml_gives_a_scenario_for_each_table():
    text = """
        [home]
        boosts = [{where = "sale", by = 2}]
        variants.a = {share = 0.5}
        variants.b = {share = 0.5, ranking = "content"}
        [mail]
        publish = true
    """
    home, mail = scenarios_from_toml(text).values()
    assert (home.boosts[0].by, home.variants["b"].ranking, mail.publish) == (2, "content", True)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[home", "not valid TOML"),
        ("k = 3", "under the name of a scenario"),
        ('["a.b"]', "cannot name a scenario"),
        ("[home]\nsorce = 'new'", r"\[home\].*sorce"),
        ("[home]\nwhere = 'f(x)'", r"\[home\]"),
        ("[home]\nvariants.a.share = 0.5", "add up to 0.5"),
        ("[home]\nvariants.a.share = nan", "share"),
        ("[home]\nvariants.a = {share = 1, publish = true}", "publish"),
        ("[home]\npinned_weights.trendy = 0", "has no 'trendy'"),
        ("[default]\nwhere = 'price < params.most'", "a published list"),
        ("[m]\npublish = true\nvariants.a = {share = 1, where = 'x == item.x'}", "published list"),
    ],
)
def test_bad_toml_is_refused_with_the_reason(text, reason):
    with pytest.raises(InvalidRecord, match=reason):
        scenarios_from_toml(text)
