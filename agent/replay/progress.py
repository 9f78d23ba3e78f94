"""A progress bar, drawn only where a person is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agent.logs.log import Log


@contextmanager
def progress_bar(log: Log) -> Iterator[Callable[[int], None]]:
    """Give a function to call with the number of readings so far."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    columns = BarColumn(), TaskProgressColumn(), "{task.description}", TimeRemainingColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=log.size or None)
        yield lambda count: bar.update(
            task, completed=log.position, description=f"{count:,} readings"
        )
