"""Run work that releases the GIL on several cores."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
lazy from concurrent.futures import ThreadPoolExecutor

from pyintout._utils.cgroups import get_cgroup_cpu_count

# Reading the quota takes longer than a small ranking, and it rarely changes.
_get_cpu_quota = functools.cache(get_cgroup_cpu_count)


def count_usable_cores() -> int:
    """Count the cores that the CPU affinity and the cgroup quota allow this process to use."""
    core_count = os.process_cpu_count() or 1
    return min(core_count, _get_cpu_quota() or core_count)


def map_in_threads[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], n_threads: int | None = None
) -> list[Result]:
    """Apply `work` to each task, in order; an error or Ctrl-C cancels the pending tasks.

    Each call creates its own pool, because a pool created before a fork would deadlock.
    """
    thread_count = min(n_threads or count_usable_cores(), len(tasks))
    if thread_count <= 1:
        return [work(task) for task in tasks]
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(work, tasks))


def iter_in_threads[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[Result]:
    """Yield the result of each task in order, computing a bounded number of them in advance."""
    thread_count = min(count_usable_cores(), len(tasks))
    if thread_count <= 1:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(work, tasks, buffersize=2 * thread_count)
