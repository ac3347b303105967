"""The dashboard in headless Chromium, on a worker with the default ranking and a token."""

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.deployment import Deployment, eventually
from tests.harness.samples import BOOKS, LABELS

TOKEN = "a-token-of-some-length"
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
    folder = tmp_path_factory.mktemp("palate")
    with Deployment(kafka.url, redis.url, folder, http_token=TOKEN) as palate:
        palate.start_worker()
        palate.send("items", BOOKS)
        palate.send("labels", LABELS)
        palate.send("events", [{"user_id": "ann", "type": "read", "item_id": "dracula"}])
        palate.settle()
        yield palate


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
    tab.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
    tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    tab.goto(url)
    log_in(tab, TOKEN)
    expect(tab.locator("#state")).to_have_text("Ready")
    yield tab
    assert not faults


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def log_in(page, token):
    enter(page.get_by_label("Token"), token)


def show_user(page, user_id):
    enter(page.get_by_label("User id"), user_id)
    expect(page.locator("#shown-user")).to_have_text(user_id)


def press(page, name, within="#list"):
    page.locator(within).get_by_role("button", name=name, exact=True).click()


def events_of(palate, user_id):
    return [r for r in palate.read("events") if r.key() == user_id.encode()]


def test_a_wrong_token_shows_nothing_and_the_right_one_lasts(palate, tab):
    tab.goto(palate.workers[0].url)
    log_in(tab, "wrong ☂")
    expect(tab.get_by_text("That is not the token.")).to_be_visible()
    expect(tab.locator("main")).to_be_hidden()
    log_in(tab, TOKEN)
    expect(tab.locator("#summary")).to_contain_text("blend ranking")
    tab.reload()
    expect(tab.locator("#list .title")).to_have_count(10)
    assert TOKEN not in tab.url + palate.workers[0].log


def test_a_new_user_reads_rates_and_deletes_and_the_list_follows(page):
    titles = page.locator("#list .title")
    show_user(page, "..")
    expect(page.locator("#no-terms")).to_be_visible()
    page.get_by_label("Find an item").fill("dracula")
    press(page, "Read Dracula", "#found")
    expect(page.locator("#terms")).to_contain_text("vampire")
    expect(page.locator("#list")).to_contain_text("Like Dracula")

    page.get_by_role("button", name="Like Dracula").first.click()
    expect(page.locator(".why:visible")).to_contain_text("content")
    expect(page.locator(".why:visible")).to_contain_text("Shared terms")

    for button, weight in [("Rate {} 5", "1.00"), ("Delete {}", "-3.00")]:
        title = titles.first.inner_text()
        press(page, button.format(title))
        expect(page.locator("#met li").first).to_have_text(title + weight)
        expect(page.locator("#list").get_by_title(title, exact=True)).to_have_count(0)
    expect(titles).to_have_count(10)
    expect(page.locator("#met-count")).to_have_text("3")


def test_a_double_click_sends_one_event(palate, page):
    show_user(page, "hasty")
    page.locator("#list").get_by_role("button", name="Delete").first.dblclick(delay=100)
    expect(page.locator("#met-count")).to_have_text("1")
    assert len(events_of(palate, "hasty")) == 1


def test_the_keyboard_keeps_its_place_when_the_list_changes(page):
    show_user(page, "typist")
    page.locator("#list .reason").nth(2).focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#met-count")).to_have_text("1")
    expect(page.locator("#list .reason").nth(2)).to_be_focused()


def test_other_producers_events_move_the_list_and_the_gauges(palate, page):
    show_user(page, "elsewhere")
    event = {"user_id": "elsewhere", "type": "read", "item_id": "dracula"}
    palate.send("events", [event] * 50)
    expect(page.locator("#events strong")).not_to_have_text("0")
    expect(page.locator("#latency strong")).to_contain_text("≤")
    expect(page.locator("#met")).to_contain_text("Dracula")


def test_a_message_is_tagged_corrected_and_the_correction_undone(palate, page):
    def corrections():
        return [label for label in palate.latest("labels").values() if label not in LABELS]

    text = "WIN a free prize! Call now to claim"
    page.get_by_label("Message").fill(text)
    expect(page.locator("#verdict strong")).to_have_text("spam")
    expect(page.locator("#evidence")).to_contain_text("prize")
    for label in ("advert", "promotion"):
        enter(page.get_by_label("The right label"), label)
        expect(page.locator("#scores")).to_contain_text(label)
    assert [(label["label"], label["text"]) for label in corrections()] == [("promotion", text)]
    press(page, "Undo", "#tagger")
    expect(page.locator("#scores li")).to_have_count(2)
    assert corrections() == [None]


def test_users_text_stays_text_and_fits_a_narrow_screen(palate, page):
    title = MARKUP + "W" * 300
    palate.send("items", [{"item_id": f"{MARKUP}{n}", "title": title} for n in range(2)])
    labels = [{"message_id": n, "label": f"{MARKUP}{n}", "text": f"{n}" * 99} for n in range(2)]
    palate.send("labels", [label | {"model": "markup"} for label in labels])
    expect(page.locator("#summary")).to_contain_text(f"{len(BOOKS) + 2} items")
    page.set_viewport_size({"width": 340, "height": 700})

    show_user(page, MARKUP)
    page.get_by_label("Find an item").fill("onerror")
    page.locator("#found").get_by_role("button", name=f"Read {title}").first.click()
    page.locator("#list").get_by_role("button", name=f"Like {title}").first.click()
    page.get_by_label("Model").select_option("markup")
    page.get_by_label("Message").fill("0" * 99)
    for part in ("#users", "#list", "#met", "#done", "#verdict", "#scores"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)
    assert page.locator("html").evaluate("html => html.scrollWidth") == 340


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


def test_the_page_says_what_to_do_when_empty_and_notices_a_stopped_worker(tokenless, tab):
    (worker,) = tokenless.workers
    tab.goto(worker.url)
    expect(tab.get_by_text("palate import labels FILE")).to_be_visible()
    show_user(tab, "first")
    expect(tab.get_by_text("palate import items FILE")).to_be_visible()
    tokenless.send("items", BOOKS[:3])
    press(tab, "Read Dracula", "#found")
    expect(tab.locator("#list .title")).to_have_count(2)
    worker.stop()
    expect(tab.locator("#state")).to_have_text("Unreachable")
