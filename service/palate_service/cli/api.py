"""Finding a worker through Redis, and calling its HTTP API."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import orjson

from palate_service.errors import UserError
from palate_service.settings.schema import Settings
from palate_service.store.connection import RedisConnection
from palate_service.store.workers import NO_WORKER, WorkerRegistry, WorkerReport

TIMEOUT_SECONDS = 30


def call_worker(
    settings: Settings,
    path: Sequence[str],
    query: Mapping[str, Any],
    body: object = None,
    method: str | None = None,
) -> Any:
    try:
        target = "/".join(["/v1", *(quote(part, safe="") for part in path)])
        target += f"?{urlencode(query, doseq=True)}" if query else ""
        data = None if body is None else orjson.dumps(body)
    except (UnicodeError, TypeError):
        raise UserError("The text given is not UTF-8.") from None
    method = method or ("POST" if data else "GET")
    failure = NO_WORKER
    for worker in sorted(asyncio.run(_workers(settings)), key=lambda w: bool(w.problems)):
        try:
            return _call(worker.url, method, target, data, settings.http.http_token)
        except (OSError, HTTPException, orjson.JSONDecodeError):
            failure = f"Cannot reach the worker at {worker.url}. Run this where it can be reached."
    raise UserError(failure)


async def _workers(settings: Settings) -> list[WorkerReport]:
    async with RedisConnection(settings.servers) as redis:
        return await WorkerRegistry(redis, settings.prefix).running()


def _call(url: str, method: str, target: str, data: bytes | None, token: str | None) -> Any:
    headers = {"Content-Type": "application/json"} if data else {}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request(method, target, data, headers)
        response = connection.getresponse()
        document = orjson.loads(response.read())
    if response.status not in (200, 202):
        raise UserError(document["error"])
    return document
