"""Progress bars and messages that reach the user and leave nothing in a saved notebook."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

TO_TERMINAL = "ASTRAPOP_PROGRESS_TO_TERMINAL"  # set by `astrapop run` for its kernels


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") and TO_TERMINAL not in os.environ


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
    ) as bar:  # fmt: skip
        yield bar


def say(message: str) -> None:
    """Tell the user something: in the cell when they read a notebook, on standard error otherwise."""
    print(message, file=sys.stdout if _in_notebook() else sys.__stderr__, flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.1f} min"
