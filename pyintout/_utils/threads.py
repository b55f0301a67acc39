"""Run work that releases the GIL on several cores."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self
lazy from concurrent import futures

import numpy as np

from pyintout._utils.cgroups import get_cgroup_cpu_count
from pyintout._utils.progress import ProgressCallback, ignore_progress

_POLL_SECONDS = 0.1
# Reading the quota takes longer than a small ranking, and it rarely changes.
_get_cpu_quota = functools.cache(get_cgroup_cpu_count)


class WorkerPool:
    """Threads that work while the calling thread reports progress and handles Ctrl-C.

    Leaving the context cancels the pending tasks and sets `is_cancelled`, which long tasks poll.
    Tasks add to `progress`, which runs from 0 to 1; `advance` receives `total` in all. Create a
    pool for each computation, because one created before a fork would deadlock.
    """

    def __init__(
        self, thread_count: int | None, advance: ProgressCallback = ignore_progress, total: int = 0
    ) -> None:
        self.is_cancelled = np.zeros(1, np.bool_)  # An array, so that kernels can read it.
        self.progress = 0.0
        self.thread_count = thread_count or count_usable_cores()
        self.executor = futures.ThreadPoolExecutor(self.thread_count)
        self._advance, self._total, self._reported_count = advance, total, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.is_cancelled[0] = True
        # After Ctrl-C, do not wait: a worker may be compiling.
        self.executor.shutdown(wait=not isinstance(error, KeyboardInterrupt), cancel_futures=True)
        if error is None:
            self._advance(self._total - self._reported_count)

    def map[Task, Result](
        self, work: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> list[Result]:
        """Return the results of `work` in task order, or raise as soon as a task does."""
        submitted = [self.executor.submit(work, task) for task in tasks]
        pending = set(submitted)
        while pending:
            done, pending = futures.wait(pending, _POLL_SECONDS, futures.FIRST_EXCEPTION)
            for future in filter(done.__contains__, submitted):
                future.result()
            self.report_progress()
        return [future.result() for future in submitted]

    def run[Result](self, function: Callable[[], Result]) -> Result:
        """Call `function` in a worker."""
        return self.map(lambda _: function(), [None])[0]

    def report_progress(self) -> None:
        """Pass the new progress to `advance`, which may raise to cancel the work."""
        count = max(self._reported_count, min(self._total, int(self.progress * self._total)))
        self._advance(count - self._reported_count)
        self._reported_count = count


def count_usable_cores() -> int:
    """Count the cores that the CPU affinity and the cgroup quota allow this process to use."""
    core_count = os.process_cpu_count() or 1
    return min(core_count, _get_cpu_quota() or core_count)


def map_in_threads[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], n_threads: int | None = None
) -> list[Result]:
    """Apply `work` to each task, in order; an error or Ctrl-C cancels the pending tasks."""
    thread_count = min(n_threads or count_usable_cores(), len(tasks))
    if thread_count <= 1:
        return [work(task) for task in tasks]
    with WorkerPool(thread_count) as pool:
        return list(pool.executor.map(work, tasks))


def iter_in_threads[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[Result]:
    """Yield the result of each task in order, computing a bounded number of them in advance."""
    with WorkerPool(None) as pool:
        yield from pool.executor.map(work, tasks, buffersize=2 * pool.thread_count)
