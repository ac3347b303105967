"""Serving HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import generate_latest

from palate_service.context import Context
from palate_service.errors import UserError


@asynccontextmanager
async def serving(context: Context) -> AsyncIterator[str]:
    """Serve for as long as the block runs, and give the URL."""

    async def live(_: web.Request) -> web.Response:
        return web.json_response({"live": True})

    async def ready(_: web.Request) -> web.Response:
        problems = context.problems
        return web.json_response({"problems": problems}, status=503 if problems else 200)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(context.metrics.registry))

    app = web.Application()
    app.add_routes(
        [
            web.get("/health/live", live),
            web.get("/health/ready", ready),
            web.get("/metrics", metrics),
        ]
    )
    http = context.settings.http
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, http.http_host, http.http_port).start()
        except OSError as error:
            raise UserError(
                f"Cannot serve on {http.http_host}:{http.http_port} ({error.strerror}). "
                "Set PALATE_HTTP_PORT to another port, or to 0 for a free one."
            ) from None
        yield f"http://{http.http_host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
