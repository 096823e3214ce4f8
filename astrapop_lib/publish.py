"""`make publish`: copy a finished run's outputs into the committed notebooks and figures/."""

import shutil
import sys
from pathlib import Path
from typing import Any

import nbformat

from astrapop_lib.errors import UserError
from astrapop_lib.pipeline import lesson_files
from astrapop_lib.run import Run


def _code_cells(notebook: Any) -> list[Any]:
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [cell for cell in cells if "injected-parameters" not in cell.metadata.get("tags", [])]


def with_outputs(lesson: Path, executed: Path) -> Any:
    """The lesson as it is now, with the outputs of its executed copy. Prose may have changed since; code may not."""
    notebook, source = nbformat.read(lesson, as_version=4), nbformat.read(executed, as_version=4)
    cells, done = _code_cells(notebook), _code_cells(source)
    if [c.source for c in cells] != [c.source for c in done] or not all(c.execution_count for c in done):
        raise UserError(f"{lesson.name} has changed since it ran, or did not finish. Run `make run` first.")
    for count, (cell, ran) in enumerate(zip(cells, done, strict=True), 1):
        cell.execution_count, cell.outputs = count, ran.outputs
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    return notebook


def publish(run: Run, figures: Path) -> None:
    if run.profile != "laptop" or run.overrides:
        raise UserError(f"Only the laptop profile with no overrides is published. This is {run!r}.")
    notebooks = {path: with_outputs(path, run.folder / "executed" / path.name) for path in lesson_files().values()}
    for path, notebook in notebooks.items():
        nbformat.write(notebook, path)
    for folder in (run.folder, run.folder / "example"):  # lesson 11 has a run folder of its own
        shutil.copytree(folder / "figures", figures, dirs_exist_ok=True)
    shutil.copyfile(run.folder / "results.csv", figures / "results_individual.csv")
    shutil.copyfile(run.folder / "results_recipes.csv", figures / "results_recipes.csv")


if __name__ == "__main__":
    try:
        publish(Run.read(sys.argv[1]), Path("figures"))
    except (UserError, OSError) as error:
        sys.exit(str(error))
