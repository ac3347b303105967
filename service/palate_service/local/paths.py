"""Where Palate keeps what it downloads."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cache_dir() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "palate"
    return folder.resolve()


@contextmanager
def installing(name: str) -> Iterator[tuple[Path, bool]]:
    """A folder in the cache, and whether it still needs filling. One process fills it at a time."""
    folder = cache_dir() / name
    folder.mkdir(parents=True, exist_ok=True)
    complete = folder / ".complete"
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder, not complete.exists()
        complete.touch()
