"""Serving HTTP."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from palate_service.context import Context
from palate_service.errors import UserError
from palate_service.web.app import application
from palate_service.web.guard import address_to_bind

_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@asynccontextmanager
async def serving(context: Context) -> AsyncIterator[str]:
    """Serve for as long as the block runs, and give the URL."""
    http = context.settings.http
    host = address_to_bind(http)
    # aiohttp's report of a malformed request quotes it, token and all.
    unheard = logging.Logger("aiohttp", logging.CRITICAL)
    runner = web.AppRunner(
        application(context), access_log=None, logger=unheard, shutdown_timeout=1
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, http.http_port).start()
        except OSError as error:
            raise UserError(
                f"Cannot serve on {host}:{http.http_port} ({error.strerror}). "
                "Check PALATE_HTTP_HOST, or set PALATE_HTTP_PORT to another port, "
                "or to 0 for a free one."
            ) from None
        yield url_of(*runner.addresses[0][:2])
    finally:
        await runner.cleanup()


def url_of(address: str, port: int) -> str:
    """A server that listens on every address is reached by loopback."""
    address = _OWN_ADDRESS.get(address, address)
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
