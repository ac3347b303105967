"""Running Palate as a process: the event loop, signals, logs and threads."""

import asyncio
import gc
import logging
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")
STOP_SECONDS = 9.0


def run_until_stopped(
    work: Callable[[], Awaitable[None]], loop: asyncio.AbstractEventLoop | None = None
) -> None:
    """Run the work. SIGTERM, SIGINT or SIGHUP cancels it, which counts as success."""

    async def main() -> None:
        task = asyncio.ensure_future(work())

        def stop() -> None:
            if not task.cancelling():
                task.cancel()
                # Nothing depends on a tidy stop, so one that hangs is cut short.
                deadline = threading.Timer(STOP_SECONDS, os._exit, [0])
                deadline.daemon = True
                deadline.start()

        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        with suppress(asyncio.CancelledError):
            await task

    # Batches make many short-lived objects. With far more between collections, each is a stall.
    gc.set_threshold(5_000, 20, 100)
    with asyncio.Runner(loop_factory=lambda: loop or uvloop.new_event_loop()) as runner:
        runner.run(main())


def show_logs(level: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.ERROR)
    logging.getLogger("palate").setLevel(level.upper())
    silence_clients()


def silence_clients() -> None:
    """Palate reports a failure once, in its own words. Clients log each retry, some with data."""
    for name in ("aiokafka", "faust", "mode", "asyncio", "redis"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


async def in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a stopping process does not wait for the work to end."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def until_first_ends(*works: Coroutine[Any, Any, None]) -> None:
    """Run side by side. When one returns or raises, the others are stopped and it does the same."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    ended.pop().result()
