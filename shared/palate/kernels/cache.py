"""Where numba keeps compiled code.

Numba notices a change to a kernel's own file, but not to a function or constant that the kernel
imports. So each file gets a cache folder named by a hash of all the library source that it imports.
"""

import hashlib
import os
import pickletools
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba

LIBRARY = Path(__file__).parents[1]

_IMPORT = re.compile(r"^ *(?:from|import) palate([\w.]*)", re.MULTILINE)


@cache
def cache_folder(module: str, source: Path) -> Path | None:
    """A writable folder for the module's kernels, or None if there is none anywhere."""
    mode = "bounds-checked" if numba.config.BOUNDSCHECK else "unchecked"
    name = Path("palate-kernels", mode, module, _fingerprint(source))
    read_only: list[Path] = []
    for root in _roots():
        try:
            _prepare(root / name, read_only)
        except OSError:
            read_only.append(root / name)
        else:
            return root / name
    return None


def _fingerprint(source: Path) -> str:
    """A hash of the file and of the library files that it imports, directly or not."""
    files = [source]
    for file in files:
        files += [imported for imported in _imports(file) if imported not in files]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


@cache
def _imports(source: Path) -> list[Path]:
    """The library files that this one imports. A package stands for all its files."""
    files: list[Path] = []
    for name in _IMPORT.findall(source.read_text("utf-8")):
        path = LIBRARY.joinpath(*name.split("."))
        files += sorted(path.rglob("*.py")) or [path.with_suffix(".py")]
    return [file for file in files if file.is_file()]


def _roots() -> Iterator[Path]:
    if numba.config.CACHE_DIR:  # from NUMBA_CACHE_DIR
        yield Path(numba.config.CACHE_DIR)
    yield LIBRARY / "__pycache__"
    with suppress(RuntimeError):  # the user has no home
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "numba"
    with suppress(OSError):
        yield Path(_temporary_root().name)


@cache
def _temporary_root() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="palate-")


def _prepare(folder: Path, read_only: list[Path]) -> None:
    """Make the folder fit for numba to load from and save to, or raise OSError."""
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        for outdated in set(folder.parent.iterdir()) - {folder}:
            shutil.rmtree(outdated, ignore_errors=True)
        # Numba will not load from a folder that it cannot write to, such as one in an image.
        for original in read_only:
            for file in original.glob("*/*.nb[ci]"):
                (folder / file.parent.name).mkdir(exist_ok=True)
                shutil.copyfile(file, folder / file.parent.name / file.name)
    tempfile.TemporaryFile(dir=folder).close()
    for file in folder.glob("*/*.nb[ci]"):
        if _is_truncated(file):
            file.unlink(missing_ok=True)


def _is_truncated(file: Path) -> bool:
    """An index file is two pickles and a data file is one. They are parsed, not loaded."""
    with file.open("rb") as stream:
        try:
            for _ in range(2 if file.suffix == ".nbi" else 1):
                list(pickletools.genops(stream))
        except ValueError:
            return True
    return False
