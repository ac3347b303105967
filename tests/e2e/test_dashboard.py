"""The dashboard in headless Chromium, on a worker with the default ranking and tokens."""

import json
import os
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.deployment import Deployment, eventually
from tests.harness.processes import frozen
from tests.harness.samples import BOOKS, LABELS

TOKEN = "a-token-of-some-length"
SETTINGS = {
    "http_token": TOKEN,
    "http_moderator_token": "a-token-for-moderators",
    "http_app_token": "a-token-for-applications",
    "max_labels": 4,
}
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
NO_BACKGROUND_TRAFFIC = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
PHONE = {"width": 390, "height": 700}
FILMS = [
    {"item_id": f"film-{n}", "title": title, "tags": ["film"], "attributes": {"price": n}}
    for n, title in enumerate(
        [
            "WALL·E (2008)",
            "Léon: The Professional (1994)",
            "Ocean's Eleven (2001)",
            *(f"Star Wars: Episode {n}, with a name too long for a phone (1977)" for n in range(8)),
        ]
    )
]

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"none of {', '.join(BROWSERS)} is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=NO_BACKGROUND_TRAFFIC)


@pytest.fixture(scope="module")
def palate(browser, kafka, redis, tmp_path_factory):
    with Deployment(kafka.url, redis.url, tmp_path_factory.mktemp("palate"), **SETTINGS) as palate:
        palate.start_worker()
        palate.send("items", BOOKS + FILMS)
        palate.send("labels", LABELS)
        palate.send("events", [{"user_id": "1", "type": "read", "item_id": "dracula"}])
        palate.settle()
        yield palate


@pytest.fixture(scope="module")
def api(palate):
    def ask(path, body=None, method=None):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        status, answer = palate.workers[0].request(f"/v1/{path}", body, method, headers)
        assert status < 300, answer
        return answer

    return ask


@pytest.fixture(scope="module")
def tokenless(browser, kafka, redis, tmp_path_factory):
    """A deployment with no data. The last test stops its worker."""
    with Deployment(kafka.url, redis.url, tmp_path_factory.mktemp("tokenless")) as palate:
        palate.start_worker(ranking="content")
        yield palate


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def page(palate, tab):
    """The dashboard, logged in. It may throw nothing, and load nothing from elsewhere."""
    url, faults = palate.workers[0].url, []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda request: url in request.url or faults.append(request.url))
    tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    tab.add_init_script(f"sessionStorage.setItem('token', '{TOKEN}')")
    tab.goto(url)
    expect(tab.locator("#state")).to_have_text("Ready")
    yield tab
    assert not faults


def visit(page, address):
    heading = page.locator("h1").element_handle()
    page.goto(f"{page.url.split('#')[0]}#/{address}")
    heading.wait_for_element_state("hidden")


def part(within, name):
    return within.get_by_label(name, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def find(page, words):
    part(page, "Search").fill(words)
    return part(page, "Found items")


def events_of(palate, user_id):
    records = palate.read("events")
    return [json.loads(r.value()) for r in records if r.key() == user_id.encode()]


def sandbox_id(page):
    return page.evaluate("JSON.parse(localStorage.sandbox).id")


def assert_fits(page):
    """Nothing is wider than the screen, and no text is cut off at its side."""
    cut_off = """[...document.querySelectorAll("html, main :not(input, select, svg, svg *)")]
      .filter((e) => e.clientWidth && e.scrollWidth > e.clientWidth + 4).map((e) => e.outerHTML)"""
    assert page.evaluate(cut_off) == []


# Logging in


def test_each_token_opens_the_pages_of_its_role(palate, tab):
    pages = part(tab, "Pages").get_by_role("link")
    tab.goto(palate.workers[0].url)
    enter(part(tab, "Token"), "wrong ☂")
    expect(tab.get_by_text("That is not the token.")).to_be_visible()
    enter(part(tab, "Token"), SETTINGS["http_app_token"])
    expect(tab.get_by_text("That token is for an application.")).to_be_visible()
    expect(pages).to_have_count(0)

    enter(part(tab, "Token"), SETTINGS["http_moderator_token"])
    expect(pages).to_have_text(["Moderation"])
    expect(tab.get_by_text("Nothing to review.")).to_be_visible()
    button(tab, "Log out").click()
    enter(part(tab, "Token"), TOKEN)
    expect(pages).to_have_count(5)
    tab.reload()
    expect(pages).to_have_count(5)
    assert TOKEN not in tab.url + palate.workers[0].log


# Users and items


def test_it_starts_on_a_sandbox_user_whose_actions_show_and_can_be_undone(palate, page):
    visit(page, "users")
    expect(page.get_by_role("heading", name="Sandbox user")).to_be_visible()
    button(find(page, "dracula"), "Read Dracula").click()
    expect(part(page, "Words")).to_contain_text("vampire")
    rows = part(page, "List").locator("> li")
    expect(rows.first).to_contain_text("Like Dracula")

    title = rows.first.locator(".title").inner_text()
    button(rows.first, f"Rate {title} 4").click()
    expect(rows.first).to_contain_text("Rated 4.")
    expect(rows.first.locator(".given")).to_have_count(4)
    expect(part(page, "Met items").locator("li").first).to_have_text(f"{title}1.00")
    first_id = sandbox_id(page)
    assert [event["sandbox"] for event in events_of(palate, first_id)] == [True, True]

    page.reload()
    expect(button(find(page, title), f"Rate {title} 4")).to_have_attribute("aria-pressed", "true")
    button(page, "Undo").click()
    expect(part(page, "Met items").locator("li")).to_have_text(["Dracula0.50"])
    expect(page.locator(".given")).to_have_count(0)
    assert events_of(palate, first_id)[-1]["type"] == "forget"
    button(page, "Start over").click()
    expect(page.get_by_text("This user has met nothing yet")).to_be_visible()


def test_a_typed_id_is_trimmed_and_a_real_user_is_read_only_until_unlocked(palate, page):
    visit(page, "users")
    enter(part(page, "User id"), " 1 ")
    expect(part(page, "Met items")).to_contain_text("Dracula")
    deletes = page.get_by_role("button", name="Delete ")
    expect(part(page, "List").locator(".title")).to_have_count(10)
    expect(deletes).to_have_count(0)

    part(page, "Unlock").check()
    deletes.last.dblclick(delay=100)
    expect(page.get_by_text("2 items met")).to_be_visible()
    assert [event["type"] for event in events_of(palate, "1")] == ["read", "delete"]

    visit(page, "users?user=1%20")
    expect(page.get_by_role("heading", name='User "1␣" Read-only')).to_be_visible()
    expect(deletes).to_have_count(0)


def test_a_reason_is_a_sentence_that_agrees_with_its_bars_and_quotes_real_words(page):
    visit(page, "users")
    button(find(page, "episode 0"), f"Read {FILMS[3]['title']}").click()
    first = part(page, "List").locator("> li").first
    expect(first.locator(".reason")).to_contain_text("Like Star Wars")
    first.locator(".reason").click()
    expect(part(first, "What speaks for it").locator("li").first).to_contain_text("Similar words")
    sentence = first.locator(".why p").inner_text()
    assert "its text is like" in sentence and FILMS[3]["title"] in sentence
    words = re.findall("“(.*?)”", sentence)
    assert words and all(word.isalpha() and word in FILMS[3]["title"].lower() for word in words)


def test_a_reason_is_of_the_ranking_that_the_scenario_chose(api, page):
    api("scenarios/default", {"ranking": "content"}, "PUT")
    try:
        visit(page, "users?user=1")
        first = part(page, "List").locator("> li").first
        first.locator(".reason").click()
        expect(part(first, "What speaks for it").locator("li")).to_have_text(
            ["Similar words100.0%"]
        )
    finally:
        api("scenarios/default", method="DELETE")


def test_search_is_paged_and_ignores_accents_and_punctuation(page):
    visit(page, "users")
    for typed, film in zip(["Wall-E", "Leon", "Ocean’s"], FILMS, strict=False):
        expect(find(page, typed).locator(".title").first).to_have_text(film["title"])
    titles = find(page, "Star Wars").locator(".title")
    expect(page.get_by_text("1–6 of 8")).to_be_visible()
    button(page, "Next").click()
    expect(titles).to_have_text([film["title"] for film in FILMS[-2:]])

    titles.last.click()
    expect(page.get_by_role("dialog")).to_contain_text("price10")
    expect(part(page, "Similar items")).to_contain_text("Star Wars")


def test_the_keyboard_reaches_search_at_once_and_keeps_its_place(page):
    for key in ["Shift+Tab"] * 5 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("Users and items")
    page.keyboard.press("Tab")
    expect(part(page, "Search")).to_be_focused()

    row = part(page, "List").locator("> li").nth(2)
    row.locator(".reason").focus()
    for key in ("Tab", "Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(row).to_contain_text("Rated 2.")
    expect(row.get_by_title("Rate 2")).to_be_focused()


def test_on_a_phone_titles_wrap_and_a_failure_shows_where_it_happened(page):
    page.set_viewport_size(PHONE)
    visit(page, "users")
    button(find(page, "episode 0"), f"Read {FILMS[3]['title']}").click()
    rows = part(page, "List").locator("> li")
    expect(rows.first).to_contain_text("Like Star Wars")
    assert_fits(page)

    page.route("**/v1/events?*", lambda route: route.abort())
    star = rows.last.get_by_title("Rate 5")
    star.click()
    expect(rows.last.get_by_text("Not confirmed.")).to_be_in_viewport(ratio=0.9)
    assert star.evaluate("star => getComputedStyle(star, '::before').content") == '"☆"'


def test_other_producers_events_move_the_gauges_and_the_profile(palate, page):
    palate.send("events", [{"user_id": "..", "type": "read", "item_id": "dracula"}] * 50)
    gauges = part(page, "Activity").locator("strong")
    expect(gauges.first).not_to_have_text("0")
    expect(gauges.nth(3)).to_contain_text("≤")
    visit(page, "users?user=..")
    expect(page.get_by_text("1 item met")).to_be_visible()
    palate.send("events", [{"user_id": "..", "type": "read", "item_id": "carmilla"}])
    expect(page.get_by_text("2 items met")).to_be_visible()


# Scenarios and reports


def test_a_scenario_is_previewed_as_it_is_typed_and_stored_only_when_saved(api, page):
    visit(page, "scenarios")
    enter(part(page, "Name"), "cheap ")
    titles, where = part(page, "Preview").locator(".title"), part(page, "Only items where")
    part(page, "For user").fill("")
    part(page, "Source").select_option("new")
    where.fill("prise < 2")
    expect(part(page, "Preview").get_by_role("alert")).to_contain_text("prise")
    button(page, "Save").click()
    expect(part(page, "Settings").get_by_role("status")).to_contain_text("prise")

    where.fill("price < 2")
    expect(titles).to_have_count(2)
    button(page, "Add a pin").click()
    part(page, "Item id").fill("film-0")
    part(page, "Position").fill("2")
    expect(titles).to_have_text([FILMS[1]["title"], FILMS[0]["title"]])
    assert "cheap" not in [scenario["name"] for scenario in api("scenarios")["scenarios"]]

    visit(page, "overview")
    page.go_back()
    button(page, "Save").click()
    expect(page.get_by_text("Revision 1, saved")).to_be_visible()
    wanted = {"where": "price < 2", "pins": [{"item_id": "film-0", "position": 2}]}
    assert wanted.items() <= api("scenarios/cheap").items()

    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(part(page, "Scenarios")).to_contain_text("default")
    expect(part(page, "Scenarios")).not_to_contain_text("cheap")


def test_saving_keeps_what_was_not_touched_and_asks_before_replacing_a_change(api, page):
    variants = {"a": {"share": 0.5, "boosts": []}, "b": {"share": 0.5, "ranking": "content"}}
    keys = {"exclude_after": [], "max_per": {"price": 1}, "variants": variants}
    api("scenarios/shared", keys, "PUT")
    visit(page, "scenarios?name=shared")
    expect(part(page, "Preview").get_by_role("heading", name="Variant b")).to_be_visible()
    part(page, "Items in the list").first.fill("3")
    api("scenarios/shared", keys | {"k": 7}, "PUT")
    button(page, "Save").click()
    button(page, "Replace it").click()
    expect(page.get_by_text("Revision 3, saved")).to_be_visible()
    assert (keys | {"k": 3}).items() <= api("scenarios/shared").items()


def test_one_form_starts_an_experiment_and_the_report_charts_it(api, page):
    visit(page, "scenarios")
    enter(part(page, "Scenario"), "home")
    expect(page.get_by_text("has been reported as shown")).to_be_visible()
    variants = api("scenarios/home")["variants"]
    assert variants == {"popular": {"share": 0.5, "source": "popular"}, "palate": {"share": 0.5}}

    for n in range(8):
        asked = {"user_id": f"reader-{n}", "scenario": "home"}
        shown = api("recommendations", asked)
        item_ids = [place["item_id"] for place in shown["items"]]
        event = {"user_id": asked["user_id"], "list_id": shown["list_id"]}
        click = event | {"type": "click", "item_id": item_ids[0]}
        api("events", [event | {"type": "impression", "item_ids": item_ids}] + [click] * (n < 2))
    eventually(lambda: sum(row["impressions"] for row in api("reports")["rows"]) == 8)
    page.reload()
    expect(part(page, "Totals").locator("strong")).to_have_text(["8", "25.0%", "0.0%", "0.00"])
    (experiment,) = api("reports?scenario=home")["experiments"]
    expect(part(page, "Experiment")).to_contain_text(experiment["summary"])
    chart = part(page, "Lists shown by day")
    expect(chart.locator(".series")).to_have_count(2)
    expect(chart.locator(".mark title")).to_have_text([re.compile("Revision 1")])
    expect(part(page, "Clicks by position").locator("li")).to_have_text(["Position 12"])
    part(page, "Experiment's metric").select_option("revenue")
    expect(part(page, "Variants")).to_contain_text("Revenue for each user")
    page.set_viewport_size(PHONE)
    assert_fits(page)

    visit(page, "scenarios")
    enter(part(page, "Scenario"), "home")
    expect(page.get_by_text("home already has an experiment")).to_be_visible()
    assert_fits(page)


# Moderation


def teach_sample(api, model):
    api("labels", [label | {"model": model, "import_id": "sample"} for label in LABELS])
    eventually(lambda: sum(api("stats")["models"].get(model, {}).values()) >= len(LABELS))


def queue_for_review(api, model, texts):
    """Nothing that this model tags is sure, so all of it is queued."""
    teach_sample(api, model)
    api(f"models/{model}", {"thresholds": {"spam": 1, "ham": 1}}, "PUT")
    for n, text in enumerate(texts):
        api("classify", {"message_id": n, "text": text, "model": model, "review": True})
    eventually(lambda: api(f"review?model={model}")["waiting"] == len(texts))


def labels_of(api, model):
    """By text, without the sample's."""
    labels = [x for x in api(f"labels?model={model}")["labels"] if not x.get("import_id")]
    return {label["text"]: label.get("labels") or label["label"] for label in labels}


def test_a_review_highlights_evidence_and_one_key_labels_or_undoes(api, page):
    queue_for_review(
        api, "desk", ["Your ＰＲＩＺＥ at lunch", "Lunch is the Prize", "A prize lunch"]
    )
    visit(page, "moderation?model=desk")
    message = page.locator(".message")
    seen = []
    for key in "2s1":
        expect(message).not_to_have_text(seen[-1] if seen else "")
        seen.append(message.inner_text())
        marked = [text.lower() for text in message.locator("mark").all_inner_texts()]
        assert {"prize", "ｐｒｉｚｅ", "lunch"} & set(marked)
        page.keyboard.press(key)
    expect(button(page, "Show 1 skipped message")).to_be_visible()
    eventually(lambda: labels_of(api, "desk") == {seen[0]: "spam", seen[2]: "ham"})

    page.keyboard.press("u")
    expect(message).to_have_text(seen[2])
    eventually(lambda: labels_of(api, "desk") == {seen[0]: "spam"})
    waiting = api("review?model=desk")["messages"]
    api(
        "labels",
        [{"model": "desk", "message_id": m["message_id"], "label": "spam"} for m in waiting],
    )
    expect(page.get_by_text("It has been labelled as spam elsewhere.")).to_be_visible()

    eventually(lambda: api("models/desk/quality")["reviewed"] == 3)
    page.get_by_role("link", name="Quality").click()
    spam = part(page, "Quality by label").get_by_role("row", name="spam")
    expect(spam).to_contain_text(re.compile(r"% to \d"))
    page.set_viewport_size(PHONE)
    assert_fits(page)


def test_teaching_asks_about_a_similar_label_and_never_claims_a_refused_one(api, page):
    text = "WIN a free prize! Call now to claim"
    examples = [{"message_id": name, "label": name, "text": name} for name in ("spam", "ham", "ad")]
    api("labels", [example | {"model": "trial"} for example in examples])
    visit(page, "moderation?model=trial&tab=try")
    part(page, "Message").fill(text)
    label, outcome = (
        part(page, "The right label"),
        part(page, "Try a message").get_by_role("status"),
    )

    enter(label, "Spam ")
    button(page, "Use spam").click()
    expect(outcome).to_contain_text("Taught as spam.")
    expect(page.locator("mark").first).to_be_visible()
    enter(label, "Spam")
    button(page, "Add Spam").click()
    expect(outcome).to_contain_text("Taught as Spam.")
    button(page, "Undo").click()
    expect(outcome).to_have_text("Undone.")
    eventually(lambda: labels_of(api, "trial")[text] == "spam")

    api("labels", {"message_id": 4, "label": "news", "text": "news", "model": "trial"})
    enter(label, "fifth")
    expect(outcome).to_contain_text(re.compile("Nothing was taught.*max_labels"))


def test_labels_are_searched_exported_and_undone_by_user_and_a_model_is_emptied(api, page):
    labels = [
        {"message_id": str(n), "label": "spam", "text": f"note {n}", "model": "many"}
        | ({"user_id": "mallory"} if n < 3 else {"import_id": "first"})
        for n in range(12)
    ]
    api("labels", labels)
    visit(page, "moderation?model=many&tab=labels")
    rows = part(page, "Found labels").locator("> li")
    button(page, "Older").click()
    expect(rows.locator(".text")).to_have_text(["note 1", "note 0"])
    with page.expect_download() as download:
        button(page, "Export").click()
    exported = [json.loads(line) for line in download.value.path().open()]
    times = [label["given_at"] for label in api("labels?model=many&after=0")["labels"]]
    assert exported == [x | {"timestamp": time} for x, time in zip(labels, times, strict=True)]

    part(page, "Words").fill("note 11")
    expect(rows).to_have_count(1)
    button(rows, "Undo").click()
    expect(rows).to_contain_text("Undone.")
    part(page, "Words").fill("")
    button(part(page, "Who gave them").locator("li", has_text="mallory"), "Undo all").click()
    button(page, "Undo them").click()
    expect(rows).to_have_count(8)
    button(page, "Empty this model").click()
    button(page, "Empty it").click()
    expect(page.get_by_text("No label matches.")).to_be_visible()


def test_users_whom_the_model_ignores_are_named(api, page):
    teach_sample(api, "vetted")
    flipped = {"spam": "ham", "ham": "spam"}
    wrong = {"model": "vetted", "user_id": "mallory"}
    api(
        "labels",
        [
            wrong | {"message_id": f"wrong-{n}", "label": flipped[x["label"]], "text": x["text"]}
            for n, x in enumerate(LABELS)
        ],
    )
    visit(page, "moderation?model=vetted&tab=labels")
    sources = part(page, "Who gave them")
    expect(sources.locator(".verdict")).to_contain_text("make it worse: mallory")
    expect(sources.locator("li", has=page.locator(".badge"))).to_contain_text("mallory")


def test_a_new_model_takes_settings_and_several_labels(api, page):
    visit(page, "moderation")
    button(page, "New model").click()
    enter(part(page, "Name"), "forum")
    part(page, "Base model").fill("default")
    part(page, "A message may have several labels").check()
    button(page, "Add a rule").click()
    part(page, "Messages where").fill("sender == 'boss'")
    enter(part(page, "Get the label"), "ham")
    expect(page.get_by_text("Saved.")).to_be_visible()
    rules = [{"where": "sender == 'boss'", "label": "ham"}]
    wanted = {"base": "default", "multi_label": True, "rules": rules}
    assert wanted.items() <= api("models/forum")["settings"].items()

    api("classify", {"text": "zebra", "model": "forum", "review": True})
    page.get_by_role("link", name="Review").click()
    expect(page.locator(".message")).to_have_text("zebra")
    expect(button(page, "spam")).to_be_visible()
    for key in "12d":
        page.keyboard.press(key)
    eventually(lambda: labels_of(api, "forum") == {"zebra": ["ham", "spam"]})


# Every page


def test_users_text_stays_text_and_fits_a_phone(api, page):
    long = MARKUP + "W" * 150
    item = {"title": long, "text": long, "tags": [long], "attributes": {long: long}}
    api("items", [item | {"item_id": f"{MARKUP}{n}"} for n in range(2)])
    api("events", {"user_id": long, "type": "read", "item_id": f"{MARKUP}0"})
    queue_for_review(api, "markup", [long])
    api(
        "labels",
        {"message_id": "m", "model": "markup", "label": long, "text": long, "user_id": long},
    )
    api("scenarios/markup", {"pins": [{"item_id": f"{MARKUP}0", "position": 1}]}, "PUT")
    page.set_viewport_size(PHONE)

    def check(name):
        expect(part(page, name).first).to_contain_text(long)
        expect(page.locator("main img, main b")).to_have_count(0)
        assert_fits(page)

    for address, name in [
        ("scenarios?name=markup", "Preview"),
        ("moderation?model=markup", "Review"),
        ("moderation?model=markup&tab=labels", "Who gave them"),
        (f"users?user={quote(long)}", "Met items"),
    ]:
        visit(page, address)
        check(name)
    part(page, "List").get_by_role("button", name=f"Like {long}").first.click()
    expect(page.locator(".why")).to_contain_text(long)
    button(page, long).first.click()
    check("Similar items")


class EmptyPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_a_page_on_another_port_can_neither_write_nor_read(tokenless, tab):
    (worker,) = tokenless.workers
    attempts = """async (url) => {
      const body = JSON.stringify({ user_id: "other", type: "refresh" });
      const headers = { "Content-Type": "application/json" };
      const outcomes = await Promise.allSettled([
        fetch(`${url}/v1/events`, { method: "POST", body, headers }),
        fetch(`${url}/v1/events`, { method: "POST", body, mode: "no-cors" }),
        fetch(`${url}/v1/users/other`, { method: "DELETE" }),
        fetch(`${url}/v1/stats`),
      ]);
      return outcomes.map((outcome) => outcome.status);
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyPage) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        tab.goto(f"http://127.0.0.1:{site.server_port}")
        assert tab.evaluate(attempts, worker.url) == ["rejected"] * 4
        site.shutdown()
    assert events_of(tokenless, "other") == []
    eventually(lambda: 'route="/v1/events",status="403"} 1.0' in worker.request("/metrics")[1])


def test_with_no_data_it_gives_the_commands_that_load_some(tokenless, tab):
    tab.goto(tokenless.workers[0].url)
    commands = [f"palate import {kind} {kind}.csv" for kind in ("items", "events", "labels")]
    expect(part(tab, "Get started").locator("pre")).to_have_text(commands)
    visit(tab, "moderation")
    expect(tab.get_by_text(commands[2])).to_be_visible()
    visit(tab, "users")
    expect(part(tab, "User").get_by_text(commands[0])).to_be_visible()

    tokenless.send("items", BOOKS[:3])
    button(tab, "Read Dracula").click()
    expect(part(tab, "List").locator(".title")).to_have_count(2)


def test_an_outage_marks_the_figures_within_five_seconds_with_one_message(tokenless, redis, tab):
    (worker,) = tokenless.workers
    state, alerts = tab.locator("#state"), tab.locator("[role=alert]:not(:empty)")
    tab.clock.install(time=0)
    tab.clock.pause_at(600)  # so that the page's five seconds do not depend on the machine's load
    tab.goto(worker.url)
    expect(state).to_have_text("Ready")
    with frozen(worker.process):
        tab.clock.run_for(5000)
        expect(state).to_have_text("Unreachable")
        expect(tab.locator("main")).to_have_css("filter", "grayscale(1)")
        expect(alerts).to_have_text(
            [re.compile("The worker does not answer. The figures are from")]
        )
    tab.clock.resume()
    expect(state).to_have_text("Ready")
    expect(tab.locator(".stale")).to_have_count(0)

    visit(tab, "users")
    expect(part(tab, "Found items")).to_be_visible()
    with frozen(redis):
        expect(alerts).to_have_text([re.compile("Redis")])
    expect(alerts).to_have_count(0)

    worker.stop()
    button(tab, "Read Dracula").first.click()
    expect(tab.get_by_text("Not confirmed.")).to_be_visible()
    expect(state).to_have_text("Unreachable")
    tokenless.start_worker(ranking="content", http_port=tab.evaluate("location.port"))
    expect(state).to_have_text("Ready")
    expect(tab.locator(".error:visible, .stale, #problem *")).to_have_count(0)
