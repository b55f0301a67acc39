"""Decorators that run one source either in the interpreter or compiled by Numba.

Importing Numba and loading its cache takes longer than interpreting a small ranking, and compiling
takes seconds. So a process interprets each kernel until its work exceeds `MAX_INTERPRETED_WORK`,
and compiles it from then on. Both modes give identical results.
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
# In array elements passed to one kernel. Interpreting this many in each kernel of a ranking takes
# about as long as loading Numba.
MAX_INTERPRETED_WORK = 20_000

# The functions that compiled code may call. A helper is compiled into each kernel that calls it.
# The others are compiled on their own; each maps to its source, and whether that allocates.
HELPERS: set[Callable[..., Any]] = set()
KERNELS: dict[Callable[..., Any], tuple[Callable[..., Any], bool]] = {}

# Converts to one integer type, because Numba compiles a helper again for each type it receives.
to_index = cast(Callable[[Any], int], np.intp)

IS_JIT_DISABLED = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")
_declared_work = 0


def declare_work(work: int) -> None:
    """Add to the work of every kernel. Call it where the work exceeds the arguments' size."""
    global _declared_work
    _declared_work += work


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark an entry point from Python. Compiled, it releases the GIL and is cached on disk."""
    return _create_dispatcher(function, allocates=True)


def in_place_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a `kernel` that allocates no array, and so needs no atomic reference counting."""
    return _create_dispatcher(function, allocates=False)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that kernels call. A call from Python is always interpreted."""
    HELPERS.add(function)
    return function


def shared_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a large `helper` that allocates no array. It is compiled once, and never inlined."""
    KERNELS[function] = function, False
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
    work = 0

    @functools.wraps(function)
    def dispatch(*arguments: Any) -> Any:
        nonlocal compiled, work
        if compiled is None:
            work += _count_elements(arguments)
            if IS_JIT_DISABLED or _declared_work + work <= MAX_INTERPRETED_WORK:
                with np.errstate(all="ignore"):
                    return function(*arguments)
            compiled = compilation.compile_kernel(dispatch)
        return compiled(*arguments)

    KERNELS[dispatch] = function, allocates
    return cast(Function, dispatch)


def _count_elements(value: object) -> int:
    if isinstance(value, tuple):
        return sum(map(_count_elements, value))
    return value.size if isinstance(value, np.ndarray) else 0
