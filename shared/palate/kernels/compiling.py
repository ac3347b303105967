"""The ways that Palate compiles a function."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from palate.kernels.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# `_nrt` turns reference counting off. It is private to numba, so a test watches over it.
_LEAN: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, keep the machine code on disk, and run without the GIL."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """As `kernel`, for a function that makes no array and returns none.

    It counts no references to arrays, which in code of many short helpers takes longer than the
    arithmetic. It divides by zero as numpy does, which lets its loops vectorise.
    """
    return _cached(function, **_LEAN)


def kernel_helper(function: Function) -> Function:
    """A helper for any kernel, compiled with its caller by numba's `register_jitable`.

    As in a `lean_kernel`, it must not allocate or return an array.
    """
    return cast(Function, register_jitable(**_LEAN)(function))


def _cached(function: Function, **options: Any) -> Function:
    folder = cache_folder(function.__module__, Path(function.__code__.co_filename))
    # Numba reads the setting as it decorates. It is put back for the program's own functions.
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return cast(Function, numba.njit(cache=bool(folder), nogil=True, **options)(function))
    finally:
        numba.config.CACHE_DIR = users_folder
