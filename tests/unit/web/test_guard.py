import pytest

from palate_service.errors import UserError
from palate_service.settings.schema import Http
from palate_service.web.guard import Guard, address_to_bind
from palate_service.web.schemas import HttpError
from palate_service.web.server import url_of

TOKEN = "sixteen-chars-é-long"


def passes(check, headers):
    try:
        check(headers)
    except HttpError:
        return False
    return True


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example", "0"])
def test_an_address_that_others_could_reach_needs_a_token(host):
    with pytest.raises(UserError, match="PALATE_HTTP_TOKEN"):
        address_to_bind(Http(http_host=host))
    assert address_to_bind(Http(http_host=host, http_token=TOKEN)) == host


def test_loopback_is_the_default_and_needs_no_token():
    assert address_to_bind(Http()) == address_to_bind(Http(http_host="localhost")) == "127.0.0.1"
    assert address_to_bind(Http(http_host="::1")) == "::1"


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:1"),
        ("::", "http://[::1]:1"),
        ("192.0.2.1", "http://192.0.2.1:1"),
    ],
)
def test_the_announced_url_is_one_that_can_be_dialled(address, url):
    assert url_of(address, 1) == url


@pytest.mark.parametrize(
    ("host", "is_allowed"),
    [
        ("localhost:6066", True),
        ("LOCALHOST", True),
        ("127.0.0.1:9", True),
        ("[::1]:6066", True),
        ("site.example:6066", False),
        ("127.0.0.1.example", False),
        ("localhost.example", False),
        ("0.0.0.0:6066", False),
        ("[", False),
        ("", False),
    ],
)
def test_without_a_token_only_loopback_names_are_answered(host, is_allowed):
    assert passes(Guard(Http()).check_host, {"Host": host}) == is_allowed
    assert passes(Guard(Http(http_token=TOKEN)).check_host, {"Host": host})


@pytest.mark.parametrize(
    ("headers", "is_allowed"),
    [
        ({}, True),
        ({"Sec-Fetch-Site": "none"}, True),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://proxy.example"}, True),
        ({"Origin": "http://localhost:6066"}, True),
        ({"Sec-Fetch-Site": "same-site"}, False),
        ({"Sec-Fetch-Site": "cross-site"}, False),
        ({"Origin": "http://localhost:3000"}, False),
        ({"Origin": "null"}, False),
    ],
)
def test_only_the_workers_own_page_may_ask(headers, is_allowed):
    assert passes(Guard(Http()).check_origin, headers | {"Host": "localhost:6066"}) == is_allowed


@pytest.mark.parametrize(
    ("authorization", "is_allowed"),
    [
        (f"Bearer {TOKEN}", True),
        (f"bearer {TOKEN}", True),
        (f"Bearer {TOKEN[:-1]}", False),
        (f"Bearer {TOKEN}x", False),
        (f"Basic {TOKEN}", False),
        ("Bearer \udcff", False),
        ("Bearer ", False),
        ("", False),
    ],
)
def test_the_token_must_be_exact(authorization, is_allowed):
    assert (
        passes(Guard(Http(http_token=TOKEN)).check_token, {"Authorization": authorization})
        == is_allowed
    )


@pytest.mark.parametrize(
    "tokens",
    [
        {"http_app_token": TOKEN},
        {"http_token": TOKEN, "http_moderator_token": TOKEN},
        {"http_token": TOKEN * 2, "http_app_token": TOKEN, "http_moderator_token": TOKEN},
    ],
)
def test_a_limited_token_that_would_limit_nothing_is_refused(tokens):
    with pytest.raises(ValueError, match="http_token"):
        Http(**tokens)
