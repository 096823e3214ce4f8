"""Execute the lessons with papermill. The notebooks are the pipeline; this only runs them in order."""

import itertools
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import papermill
from jupyter_client.manager import KernelManager

from astrapop_lib import fingerprint
from astrapop_lib.corpus.reading import read_corpus
from astrapop_lib.corpus.splits import split_corpus
from astrapop_lib.errors import UserError
from astrapop_lib.progress import UNATTENDED, duration, say
from astrapop_lib.resources import resource
from astrapop_lib.run import Run
from astrapop_lib.storage import read_json, write_json

# Minutes per lesson on 2 cores with bf16, for the first estimate. It is rescaled as lessons finish.
LAPTOP_MINUTES = {1: 0.2, 2: 2.2, 3: 3.4, 4: 2.0, 5: 3.0, 6: 5.4, 7: 1.8, 8: 5.7, 9: 1.9, 10: 23, 11: 3, 17: 1.5}


def lesson_files() -> dict[int, Path]:
    return {int(path.name[:2]): path for path in sorted(resource("notebooks").glob("[0-9][0-9]_*.ipynb"))}


def parse_lessons(text: str) -> list[int]:
    """`1-4,9` becomes [1, 2, 3, 4, 9]."""
    known, numbers = lesson_files(), set[int]()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if first not in known or last not in known or first > last:
            raise UserError(f"--lessons takes ranges such as 1-4,9, and not {part!r}. The lessons are {list(known)}.")
        numbers.update(number for number in known if first <= number <= last)
    return sorted(numbers)


def default_lessons(run: Run) -> list[int]:
    """The paper's recipe, unless the corpus is too small for it. One that is too small for any is refused here."""
    path = run.settings.corpus.path
    small = path and split_corpus(read_corpus(Path(path)), run.settings.seed).seen_authors
    return [11] if small else parse_lessons("1-9")


@contextmanager
def _kernel(run: Run) -> Iterator[KernelManager]:
    """One kernel for all the lessons, which then import their libraries once."""
    settings = {"ASTRAPOP_RUN": str(run.folder), "ASTRAPOP_PROFILE": run.profile, UNATTENDED: "1"}
    options = [
        "--IPKernelApp.capture_fd_output=False",
        "--IPKernelApp.log_level=ERROR",
        "--HistoryManager.enabled=False",
    ]
    kernel = KernelManager(kernel_name="python3", client_class="jupyter_client.asynchronous.AsyncKernelClient")
    kernel.start_kernel(env=os.environ | settings, extra_arguments=options)
    try:
        yield kernel
    finally:
        kernel.shutdown_kernel(now=True)


def _forget_variables(kernel: KernelManager) -> None:
    client = kernel.blocking_client()
    client.start_channels()
    client.execute("%reset -f", silent=True, reply=True)
    client.stop_channels()


def _keep(executed: Path, copy: Path) -> None:
    """Make `executed` the run's copy of a lesson. One that someone has edited gets another name first."""
    ours = copy.with_name(f".{copy.stem}.json")
    if copy.exists() and not (ours.exists() and read_json(ours) == fingerprint.of_file(copy)):
        names = (copy.with_stem(f"{copy.stem}.edited-{number}") for number in itertools.count(1))
        say(f"  Your {copy.name} is now {copy.rename(next(n for n in names if not n.exists())).name}.")
    write_json(ours, fingerprint.of_file(executed))
    executed.replace(copy)


def _execute(lesson: Path, run: Run, kernel: KernelManager) -> None:
    copy = run.folder / "executed" / lesson.name
    copy.parent.mkdir(exist_ok=True)
    partial, parameters = copy.with_name(f".{os.getpid()}.{copy.name}"), {"force": True} if run.force else None
    try:
        papermill.execute_notebook(lesson, partial, parameters, progress_bar=False, kernel_name="python3", km=kernel)
        _keep(partial, copy)
    except papermill.PapermillExecutionError as error:
        _keep(partial, copy)
        cause = error.evalue if error.ename == UserError.__name__ else f"{error.ename}: {error.evalue}"
        raise UserError(f"{cause}\n{lesson.stem} stopped there; the details are in {copy}.") from None
    finally:
        partial.unlink(missing_ok=True)


def run_lessons(run: Run, numbers: Sequence[int]) -> None:
    """Executed copies go to the run folder. The lessons themselves are only read."""
    files, start = lesson_files(), time.monotonic()
    say(repr(run))
    expected = taken = 300.0  # as if five minutes had gone to plan, so that one short lesson cannot swing the estimate
    with _kernel(run) as kernel:
        for index, number in enumerate(numbers):
            left = sum(LAPTOP_MINUTES.get(n, 0) for n in numbers[index:]) * taken / expected
            estimate = f", about {left:.0f} min left unless stages are reused" if run.profile == "laptop" else ""
            began = time.monotonic()
            say(f"[{index + 1}/{len(numbers)}] {files[number].stem} ({duration(began - start)} gone{estimate})")
            _execute(files[number], run, kernel)
            _forget_variables(kernel)
            expected, taken = expected + 60 * LAPTOP_MINUTES.get(number, 0), taken + time.monotonic() - began
    say(f"Finished in {duration(time.monotonic() - start)}. The executed lessons are in {run.folder / 'executed'}.")
