"""Decorators that run one source either in the interpreter or compiled by Numba.

Importing Numba and loading its cache takes longer than interpreting a small ranking, and compiling
takes seconds. So a process interprets its kernels until their total work exceeds
`MAX_INTERPRETED_WORK`, and compiles them from then on. Both modes give identical results.
"""

import functools
import math
import os
from collections.abc import Callable
from typing import Any, cast

import numpy as np

lazy from pyintout._utils import compilation

# The number of distances that a long kernel visits per call: a few hundredths of a second.
WORK_PER_CALL = 1 << 22
# In array elements passed to kernels. Interpreting this many takes about as long as loading Numba.
MAX_INTERPRETED_WORK = 1 << 16

# Each function that compiled code may call, and the source that it runs.
SOURCE_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}

# Converts to one integer type, because Numba compiles a helper again for each type it receives.
to_index = cast(Callable[[Any], int], np.intp)

_IS_JIT_DISABLED = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")
_total_work = 0


def declare_work(work: int) -> None:
    """Add to the total work. Call it before a kernel whose work exceeds its arguments' size."""
    global _total_work
    _total_work += work


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark an entry point from Python. Compiled, it releases the GIL and is cached on disk."""
    return _create_dispatcher(function, allocates=True)


def in_place_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a `kernel` that allocates no array, and so needs no atomic reference counting."""
    return _create_dispatcher(function, allocates=False)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that kernels call. A call from Python is always interpreted."""
    SOURCE_FUNCTIONS[function] = function
    return function


def prefetch(array: Any, index: int) -> None:
    """Start loading ``array[index]`` into the CPU cache. It has no effect when interpreted."""


def compute_power(base: float, exponent: float) -> float:
    """Call the C library's ``pow``, and like compiled code return infinity on overflow."""
    try:
        return math.pow(base, exponent)
    except OverflowError:
        return math.inf


def _create_dispatcher[Function: Callable[..., Any]](
    function: Function, *, allocates: bool
) -> Function:
    compiled: Callable[..., Any] | None = None

    @functools.wraps(function)
    def dispatch(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            declare_work(_count_elements(arguments))
            if _IS_JIT_DISABLED or _total_work <= MAX_INTERPRETED_WORK:
                with np.errstate(all="ignore"):
                    return function(*arguments)
            compiled = compilation.compile_kernel(function, allocates)
        return compiled(*arguments)

    SOURCE_FUNCTIONS[dispatch] = function
    return cast(Function, dispatch)


def _count_elements(value: object) -> int:
    if isinstance(value, tuple):
        return sum(map(_count_elements, value))
    return value.size if isinstance(value, np.ndarray) else 0
