"""How other commands find the servers of a running `palate up`."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from palate_service.errors import UserError
from palate_service.local.paths import cache_dir

DEFAULT_DATA_DIR = Path(".palate")


@contextmanager
def occupying(data_dir: Path) -> Iterator[None]:
    """Hold the folder for one `palate up`. The lock also shows that its servers are running."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_dir / "lock").open("w")
    except OSError as error:
        raise UserError(f"Cannot use {data_dir} for data: {error.strerror}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise UserError(f"`palate up` is already running in {data_dir}.") from None
        (data_dir / "env").unlink(missing_ok=True)  # left by a run that was killed
        folders = [data_dir.resolve(), *filter(_is_occupied, _started())]
        cache_dir().mkdir(parents=True, exist_ok=True)
        _register().write_bytes(b"\0".join(map(bytes, dict.fromkeys(folders))))
        try:
            yield
        finally:
            (data_dir / "env").unlink(missing_ok=True)


def advertise(data_dir: Path, kafka_url: str, redis_url: str) -> None:
    draft = data_dir / "env.new"
    draft.write_text(f"PALATE_KAFKA_URL={kafka_url}\nPALATE_REDIS_URL={redis_url}\n")
    draft.replace(data_dir / "env")


def running_servers() -> dict[str, str]:
    """The URLs of the `palate up` in this folder, or else of the one started last."""
    for folder in filter(_is_occupied, [DEFAULT_DATA_DIR, *_started()]):
        # One that is still starting is waited for, or the command would go to other servers.
        while _is_occupied(folder) and not (folder / "env").exists():
            time.sleep(0.1)
        with suppress(OSError):
            pairs = [line.split("=", 1) for line in (folder / "env").read_text().split()]
            return {name.removeprefix("PALATE_").lower(): url for name, url in pairs}
    return {}


def _is_occupied(folder: Path) -> bool:
    with suppress(OSError), (folder / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _started() -> list[Path]:
    """The data folders of the runs that may be going on, newest first."""
    try:
        return [Path(os.fsdecode(name)) for name in _register().read_bytes().split(b"\0")]
    except (OSError, RuntimeError):  # no cache, or no home
        return []


def _register() -> Path:
    return cache_dir() / "running"
