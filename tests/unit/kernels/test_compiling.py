import importlib
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numba
import numpy as np
import pytest

import palate
from palate.kernels import cache
from palate.kernels.compiling import lean_kernel

SOURCES = {
    "toy_constant": "STEP = 1",
    "toy_callee": """
from palate.kernels.compiling import kernel_helper
from palate.toy_constant import STEP

@kernel_helper
def following(index):
    return index + STEP
""",
    "toy_caller": """
from palate.kernels.compiling import kernel
from palate.toy_callee import following

@kernel
def second(values):
    return values[following(0)]
""",
    "toy_unrelated": "",
}
NOBODY = 65534


@pytest.fixture
def library(monkeypatch):
    """A folder of toy modules that stands in for the library's."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for module, source in SOURCES.items():
            (folder / f"{module}.py").write_text(source)
        monkeypatch.setattr(cache, "LIBRARY", folder)
        monkeypatch.setattr(palate, "__path__", [*palate.__path__, name])
        monkeypatch.setattr(numba.config, "CACHE_DIR", "")
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "home"))
        yield folder
    cache._temporary_root.cache_clear()


def start(values=(10, 11, 12)):
    """Import the kernel as a new process would. Gives its answer, and whether it was cached."""
    for module in SOURCES:
        sys.modules.pop(f"palate.{module}", None)
    cache.cache_folder.cache_clear()
    cache._imports.cache_clear()
    second = importlib.import_module("palate.toy_caller").second
    return second(np.array(values)), bool(second.stats.cache_hits)


@contextmanager
def read_only(folder):
    user = os.geteuid()
    folders = [folder, *filter(Path.is_dir, folder.rglob("*"))]
    for each in folders:
        each.chmod(0o555)
    os.seteuid(user or NOBODY)  # root could write anyway
    try:
        yield
    finally:
        os.seteuid(user)
        for each in folders:
            each.chmod(0o755)


def test_only_a_change_to_what_a_kernel_imports_compiles_it_again(library):
    assert start() == (11, False)
    (library / "toy_unrelated.py").write_text("STEP = 0")
    assert start() == (11, True)
    (library / "toy_constant.py").write_text("STEP = 2")
    assert start() == (12, False)
    assert len(list(library.rglob("*.nbi"))) == 1


def test_bounds_checks_never_run_code_that_was_compiled_without_them(library, monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 0)
    start()
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        start([10])


@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbi", 0.5), ("nbc", 0.9)])
def test_a_truncated_cache_is_compiled_again(library, suffix, kept):
    start()
    (file,) = library.rglob(f"*.{suffix}")
    os.truncate(file, int(kept * file.stat().st_size))
    assert [start(), start()] == [(11, False), (11, True)]


def test_a_read_only_install_uses_the_code_that_was_compiled_into_it(library, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(library / "image"))
    start()
    assert list((library / "image").rglob("*.nbc"))
    assert str(library / "image") == numba.config.CACHE_DIR
    with read_only(library):
        assert start() == (11, True)


def test_with_nowhere_to_write_a_kernel_is_compiled_in_memory(library, monkeypatch):
    start()
    (library / "toy_constant.py").write_text("STEP = 2")
    monkeypatch.setattr(tempfile, "tempdir", str(library))
    with read_only(library):
        assert start() == (12, False)


def test_numba_still_compiles_a_lean_kernel_without_reference_counting():
    def allocate():  # only possible with reference counting
        return np.empty(1).size

    assert numba.njit(allocate)() == 1
    with pytest.raises(numba.TypingError):
        lean_kernel(allocate)()
