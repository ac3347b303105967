"""The server of a worker that has not yet reached Kafka or Redis."""

import asyncio
import json
import logging
import re
import socket

import aiohttp
import pytest

from palate.inputs.decoding import RecordDecoder
from palate_service.context import Context
from palate_service.errors import UserError
from palate_service.settings.loading import settings_from
from palate_service.web.routes import ROUTES
from palate_service.web.server import serving

TOKEN = "a-token-of-some-length"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PROBLEM = "Cannot reach Kafka at its address."
BODIES = {
    "/v1/scenarios/{name}": {},
    "/v1/items/{item_id}": {},
    "/v1/items/{item_id}/similar": {},
    "/v1/models/{name}": {},
    "/v1/labels/undo": {"user_id": "a"},
    "/v1/recommendations": {"item_ids": ["a"]},
    "/v1/classify": {"text": "a"},
    "/v1/events": {"user_id": "a", "type": "refresh"},
    "/v1/items": {"item_id": "a"},
    "/v1/labels": {"message_id": "a", "label": "a", "text": "a"},
}
EVERY_ROUTE = [
    (r.method, re.sub(r"{\w+}", "a", r.path), {"json": BODIES[r.path]} if r.has_body else {})
    for r in ROUTES
]


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def served(closed_port):
    """Runs `visit(context, url)` against a server."""
    dead = f"127.0.0.1:{closed_port}"
    defaults = {"kafka_url": dead, "redis_url": f"redis://{dead}", "http_port": 0}

    def served(visit, **settings):
        async def run():
            async with Context(settings_from(defaults | settings)) as context:
                context.health.report("kafka", PROBLEM)
                async with serving(context) as url:
                    return await visit(context, url)

        return asyncio.run(run())

    return served


@pytest.fixture
def answers(served):
    """The status, text and headers that each (method, path, options) gets."""

    def answers(requests, headers=None, prepare=lambda context: None, **settings):
        async def visit(context, url):
            prepare(context)
            found = []
            async with aiohttp.ClientSession(url, headers=headers) as session:
                for method, path, options in requests:
                    async with session.request(method, path, **options) as response:
                        found.append((response.status, await response.text(), response.headers))
            return found

        return served(visit, **settings)

    return answers


def gets(*paths):
    return [("GET", path, {}) for path in paths]


def statuses(found):
    return {status for status, _, _ in found}


def test_until_the_worker_is_ready_every_route_says_why(answers):
    for (_, path, _), (status, text, _) in zip(EVERY_ROUTE, answers(EVERY_ROUTE), strict=True):
        assert status == (200 if path == "/v1/stats" else 503), path
        assert "Cannot reach Kafka" in text, path


def test_monitoring_and_the_page_work_before_it_is_ready(answers):
    assert statuses(answers(gets("/", "/health/live", "/metrics", "/openapi.json"))) == {200}
    ((status, text, _),) = answers(gets("/health/ready"))
    assert (status, json.loads(text)) == (503, {"ready": False, "problems": [PROBLEM]})


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_with_a_token_nothing_of_the_deployment_is_shown_without_it(answers, headers):
    requests = [*gets("/health/live", "/health/ready", "/metrics"), *EVERY_ROUTE]
    live, ready, *others = answers(requests, headers, http_token=TOKEN)
    assert (live[:2], ready[:2]) == ((200, '{"live":true}'), (503, '{"ready":false}'))
    assert statuses(others) == {401}
    assert others[0][2]["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize("role", ["app", "moderator"])
def test_a_limited_token_opens_only_the_routes_of_its_role(answers, role):
    requests = [*gets("/v1/role", "/v1/none", "/metrics"), *EVERY_ROUTE]
    tokens = {"http_token": TOKEN[::-1], f"http_{role}_token": TOKEN}
    caller, missing, metrics, *others = answers(requests, BEARER, **tokens)
    assert (json.loads(caller[1]), missing[0], metrics[0]) == ({"role": role}, 404, 403)
    opened = {route for route, answer in zip(ROUTES, others, strict=True) if answer[0] != 403}
    assert opened == {route for route in ROUTES if role in route.roles}
    paths = [r.path for r in opened if r.method != "GET" and not r.path.endswith("/similar")]
    changes = {path.split("/")[2] for path in paths}
    allowed = {"app": {"recommendations", "events"}, "moderator": {"labels", "models"}}
    assert changes <= allowed[role] | {"classify"}


def test_the_token_opens_a_server_that_listens_on_every_address(answers):
    requests = gets("/metrics", "/health/ready")
    metrics, ready = answers(requests, BEARER, http_token=TOKEN, http_host="0.0.0.0")
    assert metrics[0] == 200
    assert PROBLEM in ready[1]


def test_without_a_token_no_other_address_is_served(answers):
    with pytest.raises(UserError, match="PALATE_HTTP_TOKEN"):
        answers([], http_host="0.0.0.0")


def test_a_port_in_use_gets_a_clear_error(answers):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(UserError, match="PORT"):
        answers([], http_port=other.getsockname()[1])


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://site.example"}, {"Sec-Fetch-Site": "same-site"}, {"Host": "site.example"}],
)
def test_another_sites_page_is_refused_everywhere(answers, headers):
    requests = [*EVERY_ROUTE, *gets("/metrics", "/health/ready"), ("OPTIONS", "/v1/events", {})]
    found = answers(requests, headers)
    assert statuses(found) == {403}
    assert not any("Access-Control-Allow-Origin" in headers for _, _, headers in found)


def test_another_site_may_link_to_the_page_but_not_frame_it(answers):
    ((status, _, headers),) = answers(gets("/"), {"Sec-Fetch-Site": "cross-site"})
    assert status == 200
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


def test_a_body_that_a_form_could_send_is_refused(answers):
    form = {"data": json.dumps(BODIES["/v1/events"])}
    assert statuses(answers([("POST", "/v1/events", form)], {"Content-Type": "text/plain"})) == {
        415
    }


def test_a_bug_is_logged_without_the_text_that_met_it(answers, caplog, monkeypatch):
    text = "a private message"
    monkeypatch.setattr(RecordDecoder, "label", lambda self, value: int(value))
    request = "POST", "/v1/labels", {"json": BODIES["/v1/labels"] | {"text": text}}
    assert statuses(answers([request])) == {500}
    assert "ValueError" in caplog.text
    assert text not in caplog.text


def test_a_malformed_request_does_not_put_its_token_in_the_log(served, caplog):
    async def visit(_, url):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        writer.write(f"GET / HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\0\r\n\r\n".encode())
        answer = await reader.readline()
        writer.close()
        return answer

    with caplog.at_level(logging.DEBUG):
        assert b" 400 " in served(visit, http_token=TOKEN)
    assert TOKEN not in caplog.text


def test_a_url_that_is_too_long_points_to_the_post_form(answers):
    query = "&".join(f"exclude_ids=product-{number}" for number in range(500))
    ((status, text, _),) = answers(gets(f"/v1/users/a/recommendations?{query}"))
    assert status == 400
    assert "POST /v1/recommendations" in json.loads(text)["error"]
