"""Programs from conda-forge, installed into the user's cache."""

import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from palate_service.errors import UserError
from palate_service.local.paths import installing

log = logging.getLogger("palate")


def conda_programs(*specs: str) -> Path:
    """The folder that holds these packages' programs."""
    with installing(re.sub(r"\W+", "-", " ".join(specs))) as (folder, is_missing):
        if is_missing:
            log.warning("Installing %s from conda-forge, once.", ", ".join(specs))
            # On a thread of its own, because the caller's may be running an event loop.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, _install(specs, folder / "env")).result()
    return folder / "env" / "bin"


async def _install(specs: tuple[str, ...], prefix: Path) -> None:
    import rattler

    try:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors share no base class
        raise UserError(
            f"Cannot install {', '.join(specs)} from conda-forge: {str(error).splitlines()[0]}. "
            "Check the network, or put the programs on PATH."
        ) from None
