"""How other commands find the servers of a running `palate up`."""

import fcntl
import os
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
        try:
            yield
        finally:
            (data_dir / "env").unlink(missing_ok=True)


def advertise(data_dir: Path, kafka_url: str, redis_url: str) -> None:
    draft = data_dir / "env.new"
    draft.write_text(f"PALATE_KAFKA_URL={kafka_url}\nPALATE_REDIS_URL={redis_url}\n")
    draft.replace(data_dir / "env")
    cache_dir().mkdir(parents=True, exist_ok=True)
    _latest().write_bytes(bytes(data_dir.resolve()))


def running_servers() -> dict[str, str]:
    """The URLs of the `palate up` in this folder, or else of the one started last."""
    folders = [DEFAULT_DATA_DIR]
    with suppress(OSError, RuntimeError):  # no cache, or no home
        folders.append(Path(os.fsdecode(_latest().read_bytes())))
    for folder in folders:
        with suppress(OSError):
            if _is_occupied(folder):
                pairs = (line.split("=", 1) for line in (folder / "env").read_text().split())
                return {name.removeprefix("PALATE_").lower(): url for name, url in pairs}
    return {}


def _is_occupied(folder: Path) -> bool:
    with (folder / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def _latest() -> Path:
    return cache_dir() / "latest-up"
