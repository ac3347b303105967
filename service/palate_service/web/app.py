"""The web application: every request passes the guard, and every failure becomes one sentence."""

import logging
import re
import traceback
from functools import cache
from pathlib import Path

import msgspec
import orjson
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from palate.records import InvalidRecord
from palate_service.context import Context
from palate_service.errors import UserError
from palate_service.web.backend import Backend
from palate_service.web.connections import Connection
from palate_service.web.guard import APP, MODERATOR, PROTECTIVE_HEADERS, Guard
from palate_service.web.handlers.reports import report_metrics
from palate_service.web.openapi import openapi_document
from palate_service.web.routes import ROUTES, Route
from palate_service.web.schemas import Caller, Error, HttpError, Live, Ready, Role

MAX_BODY_BYTES = 4_000_000
STATIC = Path(__file__).with_name("static")
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

log = logging.getLogger("palate")


def application(context: Context) -> web.Application:
    guard, backend = Guard(context.settings.http), Backend(context)

    async def live(_: web.Request) -> web.Response:
        return _json(Live(True))

    async def ready(request: web.Request) -> web.Response:
        problems = context.problems
        shown = problems if guard.role_of(request.headers) else None
        return _json(Ready(not problems, shown), 503 if problems else 200)

    async def role(request: web.Request) -> web.Response:
        return _json(Caller(guard.role_of(request.headers)))

    async def metrics(_: web.Request) -> web.Response:
        await context.quality.update_gauges()
        body = generate_latest(context.metrics.registry) + await report_metrics(backend)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def openapi(_: web.Request) -> web.Response:
        return web.Response(body=orjson.dumps(openapi_document()), content_type="application/json")

    # These hold nothing of the deployment's, so they need no token.
    public = {
        "/health/live": live,
        "/health/ready": ready,
        "/openapi.json": openapi,
        **_static_handlers(),
    }
    routes = {route: _route_definition(route, backend) for route in ROUTES}
    roles: dict[object, tuple[Role, ...]] = {role: APP + MODERATOR}
    roles |= {definition.handler: route.roles for route, definition in routes.items()}
    app = web.Application(
        middlewares=[_middleware(context, guard, set(public), roles)],
        client_max_size=max(MAX_BODY_BYTES, context.settings.limits.max_record_bytes),
    )
    app.add_routes([web.get(path, handler) for path, handler in public.items()])
    app.add_routes([web.get("/metrics", metrics), web.get("/v1/role", role), *routes.values()])
    return app


def _route_definition(route: Route, backend: Backend) -> web.RouteDef:
    max_id_bytes = backend.context.settings.limits.max_id_bytes

    async def handle(request: web.Request) -> web.Response:
        arguments = await route.parse(request, max_id_bytes)
        return _json(await route.handler(backend, *arguments), route.status)

    # aiohttp's own pattern would not match an id that holds a brace.
    return web.route(route.method, re.sub(r"{(\w+)}", r"{\1:[^/]+}", route.path), handle)


def _static_handlers() -> dict[str, Handler]:
    def constant(body: bytes, media_type: str) -> Handler:
        async def handle(_: web.Request) -> web.Response:
            return web.Response(body=body, content_type=media_type, charset="utf-8")

        return handle

    handlers = {
        f"/static/{file.relative_to(STATIC).as_posix()}": constant(file.read_bytes(), media_type)
        for file in STATIC.rglob("*")
        if (media_type := MEDIA_TYPES.get(file.suffix))
    }
    handlers["/"] = handlers.pop("/static/index.html")
    return handlers


def _middleware(
    context: Context, guard: Guard, public_paths: set[str], roles: dict[object, tuple[Role, ...]]
) -> Middleware:
    """`roles` is by handler. Any other is the admin's, but anyone may learn that there is none."""
    counter_of = cache(context.metrics.requests.labels)

    def check(request: web.Request, path: str) -> None:
        headers, match = request.headers, request.match_info
        guard.check_host(headers)
        if path != "/":  # any site may link to the dashboard
            guard.check_origin(headers)
        if path not in public_paths:
            others = APP + MODERATOR if match.http_exception else ()
            guard.check_token(headers, roles.get(match.handler, others))

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        path = _route_of(request)
        try:
            with Connection.of(request).handling(request):
                check(request, path)
                response = await handler(request)
        except Exception as error:
            response = error_response(error)
        if not request.content.is_eof():
            response.force_close()  # or the rest of the body would be timed as the next request
        response.headers.update(PROTECTIVE_HEADERS)
        counter_of(path, response.status).inc()
        return response

    return middleware


def error_response(error: Exception) -> web.Response:
    match error:
        case HttpError(status=401):
            return _json(Error(str(error)), 401, {"WWW-Authenticate": "Bearer"})
        case HttpError(status=503) | UserError():
            return _json(Error(str(error)), 503, {"Retry-After": "1"})
        case HttpError():
            return _json(Error(str(error), error.similar), error.status)
        case InvalidRecord():
            return _json(Error(f"The request is invalid: {error}."), 400)
        case web.HTTPMethodNotAllowed():
            allowed = ", ".join(sorted(error.allowed_methods))
            return _json(Error(f"This route takes {allowed}."), 405, {"Allow": allowed})
        case web.HTTPNotFound():
            hint = "/openapi.json lists them, and ids must be percent-encoded"
            return _json(Error(f"There is no such route: {hint}."), 404)
    # The error's own message may quote a user's text.
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed with %s:\n%s", type(error).__name__, frames)
    return _json(Error("Palate failed, and the worker's log says where."), 500)


def _route_of(request: web.Request) -> str:
    """The path as the table has it, with no ids."""
    resource = request.match_info.route.resource
    return resource.canonical if resource else "none"


def _json(value: object, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")
