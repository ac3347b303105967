"""A small shop's lists, through HTTP, the commands and exports."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness.deployment import Deployment

ITEMS = [
    {"item_id": name, "title": title, "attributes": {"brand": brand, "price": price}}
    for name, title, brand, price in [
        ("teacup", "Green teacup", "regency", 3),
        ("saucer", "Green saucer", "regency", 2),
        ("teapot", "Green teapot", "regency", 12),
        ("mug", "Green mug", "plain", 4),
        ("lamp", "Brass lamp", "plain", 30),
        ("bulb", "Warm bulb", "bright", 1),
    ]
]
ORDERS = [("ann", "lamp"), *[(f"u{n}", "teacup saucer") for n in range(3)], ("u3", "teacup bulb")]
EVENTS = [
    {"user_id": user, "type": "purchase", "item_id": item_id, "basket_id": user}
    for user, item_ids in ORDERS
    for item_id in item_ids.split()
]
FLAGS = ["--where", "price < params.most", "--param", "most=13", "--max-per", "brand=1"]
FLAGS += ["--pin", "bulb=2", "--boost", "brand == 'plain'=1000"]


@pytest.fixture(scope="module")
def palate(kafka, redis, tmp_path_factory):
    with Deployment(kafka.url, redis.url, tmp_path_factory.mktemp("palate")) as palate:
        palate.start_worker()
        palate.send("items", ITEMS)
        palate.settle()
        palate.send("events", EVENTS)
        palate.settle()
        yield palate


def ids(answer):
    return [place["item_id"] for place in answer["items"]]


def ask(palate, path, body=None):
    status, answer = palate.workers[0].request(path, body)
    assert status == 200, answer
    return answer


def test_the_manuals_requests_give_what_it_says(palate):
    page = (Path(__file__).parents[2] / "docs" / "lists.md").read_text()
    bodies = re.findall(r"^\|[^|]+\| `({.*})` \|$", page, re.MULTILINE)
    answers = [ask(palate, "/v1/recommendations", json.loads(body)) for body in bodies]
    home, again, together, like, cart, best, search, second = map(ids, answers)
    assert sorted(home) == ["bulb", "mug", "saucer", "teacup", "teapot"]
    assert (again, together, like, second) == (["lamp"], ["saucer", "bulb"], ["mug"], [])
    assert sorted(cart) == ["bulb", "mug", "saucer", "teapot"]
    assert best[:2] == ["teacup", "saucer"]
    assert sorted(search) == ["lamp", "teacup"]
    assert all(a["list_id"] and (a["scenario"], a["variant"]) == ("default", None) for a in answers)


def test_the_get_routes_take_the_keys_that_fit_in_a_url(palate):
    user = "/v1/users/ann/recommendations"
    assert ids(ask(palate, f"{user}?k=2&offset=1")) == ids(ask(palate, user))[1:3]
    assert ids(ask(palate, f"{user}?source=related&item_ids=teacup&where=price>1")) == ["saucer"]
    assert ids(ask(palate, f"{user}?candidates=new&candidates=lamp")) == ["lamp", "new"]
    assert ids(ask(palate, f"{user}?repeats=only&exclude_after=purchase")) == []
    assert ids(ask(palate, "/v1/items/teacup/similar?source=related&user_id=u0")) == ["bulb"]


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ({"where": "price < 3 and prize > 1"}, 400, "character 15 .*no item has .*`prize`"),
        ({"where": "price < params.most"}, 400, "`params` has no `most`"),
        ({"where": "len(tags)"}, 400, "character 1 .*not allowed"),
        ({"where": "price > 1 or " * 200 + "1"}, 400, "2,000 characters"),
        ({"source": "popular", "event_type": "buy"}, 400, "unknown `type` 'buy'"),
        ({"candidates": list(range(1001))}, 400, "1000.*candidates"),
        ({"scenario": {"where": "prize > 1"}}, 400, "no item has .*`prize`"),
        ({"user_id": ""}, 400, "`user_id` must be 1 to"),
        ({"scenario": "nope"}, 404, "no scenario 'nope'"),
    ],
)
def test_a_bad_request_says_what_is_wrong(palate, body, status, reason):
    got, answer = palate.workers[0].request("/v1/recommendations", body)
    assert got == status
    assert re.search(reason, answer["error"])


def test_the_commands_take_the_keys_as_flags(palate):
    listed = ids(json.loads(palate.run("recommend", "ann", *FLAGS, "--json").stdout))
    assert (listed[:2], len(listed)) == (["mug", "bulb"], 3)
    related = json.loads(palate.run("similar", "teacup", "--source", "related", "--json").stdout)
    assert (related["title"], ids(related)) == ("Green teacup", ["saucer", "bulb"])
    assert "Green teacup" in palate.run("recommend", "--source", "popular", "--top-k", "1").stdout


def test_an_items_list_takes_any_key_in_a_post(palate):
    path, pin = "/v1/items/teacup/similar", {"pins": [{"item_id": "lamp", "position": 1}]}
    assert ids(ask(palate, path, pin)) == ["lamp", *ids(ask(palate, path))]
    assert ids(ask(palate, path, {"scenario": {"source": "related"}})) == ["saucer", "bulb"]


def test_an_explanation_follows_the_scenario_and_the_users_variant(palate):
    variants = {
        "words": {"share": 1, "ranking": "content"},
        "top": {"share": 0, "source": "popular"},
    }
    request = palate.workers[0].request
    assert request("/v1/scenarios/why", {"variants": variants}, "PUT")[0] == 200
    path = "/v1/users/u0/explanations/teapot?scenario=why"
    assert ask(palate, path)["signals"] == {"content": 1}
    assert ask(palate, f"{path}&variant=top")["signals"] == {"trend": 1}
    assert {"content", "trend"} < ask(palate, f"{path}&variant=")["signals"].keys()
    assert request(f"{path}&variant=other")[0] == 404


def test_exports_take_flags_and_scenarios(palate, tmp_path):
    files = []
    old_events = [event | {"timestamp": "2020-05-01"} for event in EVENTS]
    for name, records in (("items", ITEMS), ("events", old_events)):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
        files += [f"--{name}", tmp_path / f"{name}.jsonl"]

    def exported(kind, *flags):
        lines = palate.run("export", kind, *files, *flags, "--json").stdout.splitlines()
        return {a.get("user_id") or a["item_id"]: ids(a) for a in map(json.loads, lines)}

    listed = exported("recommendations", *FLAGS)["ann"]
    assert (listed[:2], len(listed)) == (["mug", "bulb"], 3)
    (tmp_path / "scenarios.toml").write_text(
        '[together]\nsource = "related"\nk = 1\nwindow_days = 7'
    )
    scenario = ["--scenarios", tmp_path / "scenarios.toml", "--scenario", "together"]
    assert exported("similar", *scenario)["teacup"] == ["saucer"]
    failed = palate.run("export", "similar", *files, "--where", "prize > 1", check=False)
    assert failed.returncode == 1
    assert re.search(r"\npalate: .*no item has the attribute `prize`\n", failed.stderr)


def test_concurrent_requests_get_the_answers_that_they_would_alone(palate):
    queries = ["", "?k=2", "?source=popular", "?where=prize"]
    paths = [f"/v1/users/{user}/recommendations{query}" for user, _ in ORDERS for query in queries]

    def answer(path):
        status, body = palate.workers[0].request(path)
        return status, ids(body) if status == 200 else body

    alone = list(map(answer, paths))
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(answer, paths * 3)) == alone * 3
    assert len({str(each) for each in alone}) > 4


def test_one_variants_refusal_is_not_given_to_the_other_variants_users(palate):
    request, needy = palate.workers[0].request, {"share": 0.5, "where": "price < params.most"}
    request("/v1/scenarios/split", {"variants": {"a": {"share": 0.5}, "b": needy}}, "PUT")
    paths = [f"/v1/users/user{n}/recommendations?scenario=split" for n in range(30)]
    alone = [request(path)[0] for path in paths]
    with ThreadPoolExecutor(20) as pool:
        assert [status for status, _ in pool.map(request, paths * 3)] == alone * 3
    assert set(alone) == {200, 400}


def test_an_event_can_wait_for_the_list_that_reflects_it(palate):
    request, met = palate.workers[0].request, set()
    for item in ITEMS[:3]:
        met.add(item["item_id"])
        event = {"user_id": "waiter", "type": "view", "item_id": item["item_id"], "sandbox": True}
        status, answer = request("/v1/events?wait=true", event)
        assert (status, answer["accepted"]) == (202, 1)
        assert set(ids(answer["list"])) == {item["item_id"] for item in ITEMS} - met
    for query, more in [("", {"filters": {"exclude_ids": ["mug"]}}), ("&scenario=one", {})]:
        request("/v1/scenarios/one", {"k": 1}, "PUT")
        refresh = {"user_id": "waiter", "type": "refresh"} | more
        waited = request(f"/v1/events?wait=true{query}", refresh)[1]["list"]
        keys = {"user_id": "waiter", "scenario": "one" if query else None} | more
        asked = request("/v1/recommendations", keys)[1]
        for place in waited["items"] + asked["items"]:
            del place["score"]  # which moves with the clock
        assert waited == asked
    merge = {"user_id": "account", "type": "merge", "from_user_id": "waiter"}
    assert not met & set(ids(request("/v1/events?wait=true", merge)[1]["list"]))
    assert request("/v1/events?wait=true", [event, merge])[0] == 400
    assert request("/v1/events?wait=true&scenario=nope", event)[0] == 404
