"""Reports, as JSON and for Prometheus. They come from Redis, so every worker gives the same."""

import asyncio
import time
from contextlib import suppress

from palate.reports.days import day_of
from palate.reports.report import Report, ReportBuilder, ReportRequest
from palate_service.errors import Outage
from palate_service.monitoring.reports import exposition
from palate_service.web.backend import Backend

SCRAPE_SECONDS = 1.0


async def report(backend: Backend, request: ReportRequest) -> Report:
    """What came of the lists, by scenario and variant, and how each experiment stands."""
    context, items = backend.context, len((await backend.recommender()).catalog)
    scenarios = backend.scenarios().all().values()
    builder = ReportBuilder(request, scenarios, day_of(time.time()), items)
    async with backend.report_lock:  # a year's totals can take tens of megabytes
        stored = await context.reports.read(list(builder.day_fields.values()))
        for day, field in builder.day_fields.items():
            builder.add_day(day, stored.pop(field))
            await asyncio.sleep(0)
        return builder.report(await context.reports.read(builder.other_fields))


async def report_metrics(backend: Backend) -> bytes:
    """Nothing in an outage, when the worker's other metrics matter most."""
    with suppress(Outage, TimeoutError):
        async with asyncio.timeout(SCRAPE_SECONDS):
            return exposition(await report(backend, ReportRequest()))
    return b""
