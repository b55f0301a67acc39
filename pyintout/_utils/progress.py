"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress

type ProgressCallback = Callable[[int], None]


def ignore_progress(_increment: int) -> None:
    """Do nothing; this is the callback when no progress bar is shown."""


@contextmanager
def track_progress(description: str, total: int, show: bool) -> Iterator[ProgressCallback]:
    """Yield a thread-safe callback that advances the bar by its argument."""
    if not show:
        yield ignore_progress
        return
    console = Console(stderr=True)
    # Standard output may be a pipe that carries the result, so it is not redirected.
    with Progress(console=console, transient=console.is_terminal, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda increment: bar.advance(task, increment)
