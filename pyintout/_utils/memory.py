"""Reject work that cannot fit in memory, before anything is allocated."""

import sys

lazy import psutil

from pyintout._utils.cgroups import get_cgroup_free_bytes
from pyintout.exceptions import Message, TooLargeError

# Querying the system costs more than allocating this many bytes.
_MAX_UNCHECKED_BYTES = 1 << 25


def get_available_bytes() -> int:
    """Return the minimum of the free memory and what the cgroup and resource limits leave."""
    free_byte_counts = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        usage = process.memory_info()
        for resource, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
            limit = process.rlimit(resource)[0]
            if limit != psutil.RLIM_INFINITY:
                free_byte_counts.append(limit - used)
        if (cgroup_free_bytes := get_cgroup_free_bytes()) is not None:
            free_byte_counts.append(cgroup_free_bytes)
    return max(0, min(free_byte_counts))


class MemoryBudget:
    """Adds up the allocations of work whose total size is not known in advance."""

    def __init__(self, description: Message, hint: Message) -> None:
        self._description, self._hint = description, hint
        self._total, self._limit, self._is_measured = 0, _MAX_UNCHECKED_BYTES, False

    def reserve(self, n_bytes: int) -> None:
        """Raise `TooLargeError` if `n_bytes` more exceed the available memory."""
        self._total += n_bytes
        if self._total <= self._limit:
            return
        if not self._is_measured:
            self._limit, self._is_measured = get_max_allocation_size(), True
        if self._total > self._limit:
            raise TooLargeError(
                t"{self._description} needs at least {self._total / 1e9:,.2f} GB of memory, and "
                t"{self._limit / 1e9:,.2f} GB is available. {self._hint}"
            )


def get_max_allocation_size() -> int:
    """Return the largest size that `check_available_memory` accepts now."""
    return max(_MAX_UNCHECKED_BYTES, get_available_bytes())


def check_available_memory(n_bytes: int, description: Message, hint: Message) -> None:
    """Raise `TooLargeError`, with the size needed and `hint`, unless `n_bytes` are available."""
    if n_bytes > _MAX_UNCHECKED_BYTES and n_bytes > (free_byte_count := get_available_bytes()):
        raise TooLargeError(
            t"{description} needs {n_bytes / 1e9:,.2f} GB of memory, and "
            t"{free_byte_count / 1e9:,.2f} GB is available. {hint}"
        )
