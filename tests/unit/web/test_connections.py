"""Clients that stall, on real sockets, with the limits made small."""

import asyncio
import gzip
import json
import tracemalloc

import pytest
import uvloop

from palate_service.context import Context
from palate_service.settings.loading import settings_from
from palate_service.web.connections import ClientLimits
from palate_service.web.server import serving

LIVE = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"
MEGABYTE = b" " * 1_000_000


def post(length, *headers):
    lines = ["POST /v1/events HTTP/1.1", "Host: localhost", "Content-Type: application/json"]
    return "\r\n".join([*lines, f"Content-Length: {length}", *headers, "", ""]).encode()


EMPTY_ARRAY = post(2) + b"[]"


class Client:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def send(self, data):
        self.writer.write(data)
        await self.writer.drain()
        return self

    async def response(self):
        head = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        assert "Content-Type: application/json" in head
        length = int(head.partition("Content-Length: ")[2].split()[0])
        return int(head.split()[1]), json.loads(await self.reader.readexactly(length))

    async def is_closed(self):
        return await self.reader.read() == b""


@pytest.fixture(scope="module")
def served():
    """Runs `visit(connect)` against a server whose writes to Kafka take `send_seconds`."""
    context = Context(settings_from({"http_port": 0}))

    def served(visit, send_seconds=0, **limits):
        async def run():
            async def connect(data=b""):
                port = int(url.rpartition(":")[2])
                clients.append(client := Client(*await asyncio.open_connection("127.0.0.1", port)))
                return await client.send(data)

            clients = []
            async with serving(context, ClientLimits(**limits)) as url, asyncio.timeout(20):
                await visit(connect)
                for client in clients:
                    client.writer.close()

        context.inputs.send = lambda *_: asyncio.sleep(send_seconds)
        uvloop.run(run())

    return served


def test_stalled_headers_and_bodies_are_told_why_and_idle_connections_are_closed(served):
    async def visit(connect):
        silent, used = await connect(), await connect(LIVE)
        headers, body = await connect(LIVE[:-2]), await connect(post(10) + b"[")
        assert await used.response() == (200, {"live": True})
        for client, part in ((headers, "headers"), (body, "body")):
            late = {"error": f"The {part} did not arrive within 0.1 seconds."}
            assert await client.response() == (408, late)
        await body.send(b" " * 9)
        assert all([await client.is_closed() for client in (silent, used, headers, body)])

    served(visit, header_seconds=0.1, body_seconds=0.1, idle_seconds=0.3)


@pytest.mark.parametrize("start", [LIVE[:-2] + b"Slow: ", post(10_000)], ids=["headers", "body"])
def test_a_trickle_does_not_extend_the_time(served, start):
    async def visit(connect):
        client = await connect(start)
        response = asyncio.create_task(client.response())
        while not (await asyncio.wait([response], timeout=0.03))[0]:
            client.writer.write(b"a")
        assert response.result()[0] == 408

    served(visit, header_seconds=0.1, body_seconds=0.1)


def test_the_time_that_the_worker_takes_is_not_the_clients(served):
    async def visit(connect):
        assert await (await connect(EMPTY_ARRAY)).response() == (202, {"accepted": 0})

    served(visit, send_seconds=0.6, header_seconds=0.2, body_seconds=0.2, idle_seconds=0.2)


@pytest.mark.parametrize(
    "stalled",
    [
        post(4_000_000) + MEGABYTE,
        post(4_000_000, "Content-Encoding: gzip") + gzip.compress(MEGABYTE)[:-8],
        LIVE[:-2] + b"".join(b"H%d: %s\r\n" % (n, b"a" * 8000) for n in range(120)),
    ],
    ids=["bodies", "compressed bodies", "headers"],
)
def test_stalled_requests_share_bounded_memory_and_make_room_for_others(served, stalled):
    async def visit(connect):
        tracemalloc.start()
        try:
            first, *_ = [await connect(stalled) for _ in range(40)]
            await asyncio.sleep(0.1)
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert held < 12_000_000
        status, answer = await first.response()
        assert (status, "Try again" in answer["error"]) == (503, True)
        large = post(3_000_002) + MEGABYTE * 3 + b"[]"
        for request, status in ((LIVE, 200), (EMPTY_ARRAY, 202), (large, 202)):
            assert (await (await connect(request)).response())[0] == status

    served(visit, unfinished_bytes=5_000_000)


def test_the_quietest_connection_makes_room_and_one_being_answered_never_does(served):
    async def visit(connect):
        clients = []
        for data in (EMPTY_ARRAY, post(10), b"", LIVE, LIVE):
            clients.append(await connect(data))
            await asyncio.sleep(0.02)
        answered, stalled, idle, *newest = clients
        assert [(await client.response())[0] for client in newest] == [200, 200]
        assert (await stalled.response())[0] == 503
        assert await stalled.is_closed() and await idle.is_closed()
        assert (await answered.response())[0] == 202

    served(visit, send_seconds=0.5, connections=3)


def test_a_client_that_reads_nothing_is_dropped(served):
    async def visit(connect):
        client = await connect(LIVE.replace(b"/health/live", b"/static/layout.css") * 3000)
        with pytest.raises((ConnectionError, RuntimeError)):  # uvloop's, for a closed transport
            while True:
                await asyncio.sleep(0.05)
                await client.send(LIVE)

    served(visit, idle_seconds=0.2, header_seconds=0.2)
