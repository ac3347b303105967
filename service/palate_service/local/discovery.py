"""How other commands find the servers of a running `palate up`."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from palate_service.errors import Outage, UserError
from palate_service.local.paths import cache_dir
from palate_service.settings.loading import given_values, settings_from
from palate_service.settings.schema import Settings

DEFAULT_DATA_DIR = Path(".palate")


@contextmanager
def locking(data_dir: Path) -> Iterator[None]:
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
        folders = [data_dir.resolve(), *filter(_is_locked, _started())]
        cache_dir().mkdir(parents=True, exist_ok=True)
        _registry_file().write_bytes(b"\0".join(map(bytes, dict.fromkeys(folders))))
        try:
            yield
        finally:
            (data_dir / "env").unlink(missing_ok=True)


def write_urls(data_dir: Path, kafka_url: str, redis_url: str) -> None:
    draft = data_dir / "env.new"
    draft.write_text(f"PALATE_KAFKA_URL={kafka_url}\nPALATE_REDIS_URL={redis_url}\n")
    draft.replace(data_dir / "env")


def deployment_settings(flags: Mapping[str, str], notify: Callable[[str], None]) -> Settings:
    """The settings, with the servers of a `palate up` unless either URL is given."""
    values = given_values(flags)
    if not values.keys() & {"kafka_url", "redis_url"}:
        values |= _running_servers(notify)
    return settings_from(values)


def _running_servers(notify: Callable[[str], None]) -> dict[str, str]:
    """The URLs of this folder's `palate up` or, if it has none, of the one started last."""
    if DEFAULT_DATA_DIR.is_dir():
        if urls := _read_urls(DEFAULT_DATA_DIR):
            return urls
        raise Outage(
            f"The deployment in {DEFAULT_DATA_DIR.resolve()} is stopped. Start it with "
            "`palate up`, or set PALATE_KAFKA_URL and PALATE_REDIS_URL to use another."
        )
    for folder in _started():
        if urls := _read_urls(folder):
            notify(f"Using the `palate up` in {folder}.")
            return urls
    return {}


def _read_urls(folder: Path) -> dict[str, str]:
    """Empty if it is stopped. One that is still starting is waited for."""
    while _is_locked(folder):
        with suppress(FileNotFoundError):
            pairs = [line.split("=", 1) for line in (folder / "env").read_text().split()]
            return {name.removeprefix("PALATE_").lower(): url for name, url in pairs}
        time.sleep(0.1)
    return {}


def _is_locked(folder: Path) -> bool:
    with suppress(OSError), (folder / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _started() -> list[Path]:
    """The data folders of the runs that may be going on, newest first."""
    try:
        return [
            Path(os.fsdecode(name)) for name in _registry_file().read_bytes().split(b"\0") if name
        ]
    except (OSError, RuntimeError):  # no cache, or no home
        return []


def _registry_file() -> Path:
    return cache_dir() / "running"
