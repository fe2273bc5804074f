"""A progress bar on standard error, if that is a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TypeAlias

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

Bar: TypeAlias = Callable[[str, float, str], None]  # takes what is running, the share done, and a detail


@contextlib.contextmanager
def bar(unicode: bool = True) -> Iterator[Bar]:
    """It is shown from the first call until the share reaches 1, and may then start again."""
    label, detail = (TextColumn(field, markup=False) for field in ("{task.description}", "{task.fields[detail]}"))
    columns = [label, *[BarColumn(20)] * unicode, detail, TimeRemainingColumn()]
    progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    def show(label: str, share: float, detail: str) -> None:
        if share >= 1:
            for task in progress.task_ids:
                progress.stop()
                progress.remove_task(task)
            return
        task = progress.task_ids[0] if progress.task_ids else progress.add_task(label, total=1, detail=detail)
        progress.update(task, description=label, completed=share, detail=detail)
        progress.start()

    try:
        yield show if sys.stderr.isatty() else lambda *_: None
    finally:
        show("", 1, "")
