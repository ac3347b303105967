"""A local Redis."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from palate_service.local.conda import conda_programs
from palate_service.local.server import LOOPBACK, Server, free_port
from palate_service.settings.redis_url import MIN_REDIS_VERSION

# Each event appends a whole profile, so by default Redis would rewrite its file every few seconds
# under load, and try in vain to compress hashes.
_CHEAP_REWRITES = ("--auto-aof-rewrite-min-size", "256mb", "--rdbcompression", "no")


class LocalRedis(Server):
    def __init__(
        self, folder: Path, port: int = 0, options: Sequence[str] = (), program: str | None = None
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        port = free_port(port)
        command = [program or _program(), "--bind", LOOPBACK, "--port", str(port)]
        command += ["--appendonly", "yes", "--save", "", *_CHEAP_REWRITES, *options]
        super().__init__("Redis", command, folder, port)

    @property
    def url(self) -> str:
        return f"redis://{LOOPBACK}:{self.port}/0"


def _program() -> str:
    """The first on PATH that is new enough, or else conda-forge's."""
    for name in ("redis-server", "valkey-server"):
        for folder in os.get_exec_path():
            if (program := shutil.which(name, path=folder)) and _is_new_enough(program):
                return program
    return str(conda_programs("redis-server 8.*") / "redis-server")


def _is_new_enough(program: str) -> bool:
    found = re.search(
        rb"v=(\d+)", subprocess.run([program, "--version"], capture_output=True).stdout
    )
    return found is not None and int(found[1]) >= MIN_REDIS_VERSION
