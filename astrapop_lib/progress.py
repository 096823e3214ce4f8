"""Progress bars and messages that reach the user and leave nothing in a saved notebook."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

UNATTENDED = "ASTRAPOP_UNATTENDED"  # set by `astrapop run` for its kernel


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") and UNATTENDED not in os.environ


class _NotebookLine(io.StringIO):
    """One line of cell output that is redrawn in place, and is empty once closed."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        super().__init__()
        self.handle = DisplayHandle()
        self.handle.display({"text/plain": ""}, raw=True)

    def write(self, text: str) -> int:
        if text.strip("\r"):
            self.handle.update({"text/plain": text.strip()}, raw=True)
        return len(text)


@contextmanager
def progress(label: str, total: int) -> Iterator["tqdm[Any]"]:
    """A bar with the time left. In a log file it is redrawn twice a minute."""
    stream = _NotebookLine() if _in_notebook() else sys.__stderr__
    live = _in_notebook() or (stream is not None and stream.isatty())
    layout = "  {desc}: {percentage:3.0f}% of {total}, {elapsed} gone, {remaining} left" + ("" if live else "\n")
    interval = 1 if live else 30
    with tqdm(
        desc=label, total=total, file=stream, leave=False, bar_format=layout, position=0,
        mininterval=interval, maxinterval=60, miniters=1, delay=interval, smoothing=0,
        disable=os.environ.get("RANK", "0") != "0",  # of several processes, the first speaks for all
    ) as bar:  # fmt: skip
        yield bar


@contextmanager
def status_line() -> Iterator[Callable[[str], object]]:
    """A function that shows another process's latest progress."""
    if not _in_notebook():
        yield say
        return
    line = _NotebookLine()
    try:
        yield line.write
    finally:
        line.write(" ")


def say(message: str) -> None:
    """Tell the user something: in the cell when they read a notebook, on standard error otherwise."""
    print(message, file=sys.stdout if _in_notebook() else sys.__stderr__, flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.1f} min"
