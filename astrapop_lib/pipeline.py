"""Execute the lessons with papermill. The notebooks are the pipeline; this only runs them in order."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

import papermill

from astrapop_lib.errors import UserError
from astrapop_lib.progress import TO_TERMINAL, duration, say
from astrapop_lib.resources import resource
from astrapop_lib.run import Run

# Minutes per lesson on 2 cores with bf16, for the first estimate. It is rescaled as lessons finish.
LAPTOP_MINUTES = {1: 0.2, 2: 3.8, 3: 7.1, 4: 3.1, 5: 6.3, 6: 8.2, 7: 3.9, 8: 8.1, 9: 2.7}


def lesson_files() -> dict[int, Path]:
    return {int(path.name[:2]): path for path in sorted(resource("notebooks").glob("[0-9][0-9]_*.ipynb"))}


def parse_lessons(text: str) -> list[int]:
    """`1-4,9` becomes [1, 2, 3, 4, 9]."""
    known, numbers = lesson_files(), set[int]()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if first not in known or last not in known or first > last:
            raise UserError(f"--lessons takes numbers from 1 to {max(known)}, such as 1-4,9, and not {part!r}.")
        numbers.update(range(first, last + 1))
    return sorted(numbers)


def _execute(lesson: Path, run: Run) -> None:
    copy = run.folder / "executed" / lesson.name
    copy.parent.mkdir(exist_ok=True)
    try:
        papermill.execute_notebook(
            lesson, copy, parameters={"force": True} if run.force else None, progress_bar=False, kernel_name="python3",
            extra_arguments=["--IPKernelApp.capture_fd_output=False", "--IPKernelApp.log_level=ERROR"],
        )  # fmt: skip
    except papermill.PapermillExecutionError as error:
        cause = error.evalue if error.ename == UserError.__name__ else f"{error.ename}: {error.evalue}"
        raise UserError(f"{cause}\n{lesson.stem} stopped there; the details are in {copy}.") from None


def run_lessons(run: Run, numbers: Sequence[int]) -> None:
    """Executed copies go to the run folder. The lessons themselves are only read."""
    os.environ.update({"ASTRAPOP_RUN": str(run.folder), "ASTRAPOP_PROFILE": run.profile, TO_TERMINAL: "1"})
    files, start = lesson_files(), time.monotonic()
    say(repr(run))
    expected = taken = 300.0  # as if five minutes had gone to plan, so that one short lesson cannot swing the estimate
    for index, number in enumerate(numbers):
        left = 60 * sum(LAPTOP_MINUTES.get(n, 0) for n in numbers[index:]) * taken / expected
        estimate = f", about {left / 60:.0f} min left unless stages are reused" if run.profile == "laptop" else ""
        say(f"[{index + 1}/{len(numbers)}] {files[number].stem} ({duration(time.monotonic() - start)} gone{estimate})")
        began = time.monotonic()
        _execute(files[number], run)
        expected, taken = expected + 60 * LAPTOP_MINUTES.get(number, 0), taken + time.monotonic() - began
    say(f"Finished in {duration(time.monotonic() - start)}. The executed lessons are in {run.folder / 'executed'}.")
