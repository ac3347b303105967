"""Kernels that allocate nothing, and so need not count references to the arrays that they pass.

The counting takes longer than the arithmetic in code made of many short steps. These work in
arrays that their caller owns, and divide by zero as numpy does, which lets their loops vectorise.
"""

from typing import Any, cast

import numba
from numba.extending import register_jitable

from palate.compiled import Function

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def lean_kernel(function: Function) -> Function:
    """As `kernel`, for a function that makes no array and returns none."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """A part of a lean kernel. It is compiled with its caller, and has no entry from Python."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def stage(function: Function) -> Function:
    """A step made of large steps. Pasted into its caller, it spares them a second compilation."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))
