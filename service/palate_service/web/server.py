"""Serving HTTP."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from aiohttp import web
from aiohttp.http_exceptions import LineTooLong

from palate_service.context import Context
from palate_service.errors import UserError
from palate_service.web.app import application, error_response
from palate_service.web.connections import ClientLimits, Connection, Connections
from palate_service.web.guard import address_to_bind
from palate_service.web.schemas import HttpError

LIMITS = ClientLimits()
_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class _Handler(web.RequestHandler):
    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """A request that cannot be parsed gets JSON, like every other error."""
        error = HttpError(status, "The request is not valid HTTP.")
        if isinstance(exc, LineTooLong):
            error = HttpError(
                status,
                f"The URL or a header is over {self.max_line_size:,} bytes. "
                "To ask for a list with many ids, use POST /v1/recommendations.",
            )
        response = error_response(error)
        response.force_close()
        return response


@asynccontextmanager
async def serving(context: Context, limits: ClientLimits = LIMITS) -> AsyncIterator[str]:
    """Serve for as long as the block runs, and give the URL."""
    http = context.settings.http
    host = address_to_bind(http)
    runner = web.AppRunner(application(context), shutdown_timeout=1)
    await runner.setup()
    assert runner.server is not None
    loop, connections = asyncio.get_running_loop(), Connections(limits)
    # aiohttp's report of a malformed request quotes it, token and all.
    silent = logging.Logger("aiohttp", logging.CRITICAL)
    new_handler = partial(_Handler, runner.server, loop=loop, access_log=silent, logger=silent)
    new_connection = partial(Connection, new_handler, connections)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(runner.cleanup)
        try:
            server = await loop.create_server(new_connection, host, http.http_port, backlog=128)
        except OSError as error:
            raise UserError(
                f"Cannot serve on {host}:{http.http_port} ({error.strerror}). "
                "Check PALATE_HTTP_HOST, or set PALATE_HTTP_PORT to another port, "
                "or to 0 for a free one."
            ) from None
        stack.callback(server.close)
        stack.callback(asyncio.create_task(connections.close_overdue()).cancel)
        yield url_of(*server.sockets[0].getsockname()[:2])


def url_of(address: str, port: int) -> str:
    """A server that listens on every address is reached by loopback."""
    address = _OWN_ADDRESS.get(address, address)
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
