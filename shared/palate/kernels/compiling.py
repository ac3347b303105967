"""The ways that Palate compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_LEAN: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, keep the machine code on disk, and run without the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True)(function))


def lean_kernel(function: Function) -> Function:
    """As `kernel`, for a function that makes no array and returns none.

    It counts no references to arrays, which in code of many short steps takes longer than the
    arithmetic. It divides by zero as numpy does, which lets its loops vectorise.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, **_LEAN)(function))


def step(function: Function) -> Function:
    """A part of a lean kernel. It is compiled with its caller, and has no entry from Python."""
    return cast(Function, register_jitable(**_LEAN)(function))


def stage(function: Function) -> Function:
    """A step made of large steps. Pasted into its caller, it spares them a second compilation."""
    return cast(Function, numba.njit(inline="always", **_LEAN)(function))
