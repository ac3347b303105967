"""Finding a worker through Redis, and calling its HTTP API."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import orjson
import typer

from palate_service.cli.common import server_settings
from palate_service.errors import UserError
from palate_service.settings.flat import SETTINGS
from palate_service.settings.schema import Settings

TIMEOUT_SECONDS = 30
# Besides the servers and the filters. Any other setting is the worker's to choose.
_CALLERS_SETTINGS = ("prefix", "http_token", "top_k", "diversity")


def ask_worker(
    context: typer.Context,
    path: Sequence[str],
    query: Mapping[str, Any] | None = None,
    body: object = None,
    method: str | None = None,
    is_repeatable: bool = True,
) -> Any:
    """The first worker's answer. A request that is not repeatable is sent to one at most."""
    from http.client import HTTPConnection, HTTPException

    _refuse_workers_settings(context)
    try:
        target = "/".join(["/v1", *(quote(part, safe="") for part in path)])
        target += f"?{urlencode(query, doseq=True)}" if query else ""
        data = None if body is None else orjson.dumps(body)
    except (UnicodeError, TypeError):
        raise UserError("The text given is not UTF-8.") from None
    settings, method = server_settings(context), method or ("POST" if data else "GET")
    headers = {"Content-Type": "application/json"} if data else {}
    if token := settings.http.http_token:
        headers["Authorization"] = f"Bearer {token}"

    for url in _worker_urls(settings):
        is_connected = False
        try:
            with closing(HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT_SECONDS)) as worker:
                worker.connect()
                is_connected = True
                worker.request(method, target, data, headers)
                response = worker.getresponse()
                answer = orjson.loads(response.read())
        except (OSError, HTTPException, orjson.JSONDecodeError):
            if is_connected and not is_repeatable:
                raise UserError(
                    f"The worker at {url} did not answer, but may have made the change. "
                    "Check that before you try again."
                ) from None
        else:
            if response.status not in (200, 202):
                raise UserError(answer["error"])
            return answer
    raise UserError(f"Cannot reach the worker at {url}. Run this where it can be reached.")


def without_none(**values: object) -> dict[str, Any]:
    """The flags that were given, for a query or a body."""
    return {name: value for name, value in values.items() if value is not None}


def _refuse_workers_settings(context: typer.Context) -> None:
    for setting in (SETTINGS[name] for name in context.obj):
        if setting.group not in ("servers", "filters") and setting.name not in _CALLERS_SETTINGS:
            raise UserError(f"The worker answers this, so give it {setting.flag} when it starts.")


def _worker_urls(settings: Settings) -> list[str]:
    """At least one, and those that are ready first. It needs no Kafka client."""
    import asyncio

    from palate_service.store.connection import RedisConnection
    from palate_service.store.workers import NO_WORKER, WorkerRegistry, WorkerReport

    async def running() -> list[WorkerReport]:
        async with RedisConnection(settings.servers) as redis:
            return await WorkerRegistry(redis, settings.prefix).running()

    if not (workers := asyncio.run(running())):
        raise UserError(NO_WORKER)
    return [worker.url for worker in sorted(workers, key=lambda worker: bool(worker.problems))]
