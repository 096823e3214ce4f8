"""What every notebook needs: opening the run, and showing the library's source."""

import inspect
from collections.abc import Mapping
from typing import Any

import pandas as pd
from IPython.display import Markdown, display

from astrapop_lib import plots
from astrapop_lib.run import Run


def start(profile: str | None, run_dir: str | None, seed: int | None, overrides: Mapping[str, Any], force: bool) -> Run:
    """Open the run that a lesson's `parameters` cell names, and set how tables and figures look."""
    plots.use_style()
    pd.set_option("display.max_colwidth", None, "display.html.use_mathjax", False)
    pd.set_option("display.float_format", "{:.3f}".format)
    return Run.open(profile, run_dir, {**overrides, **({} if seed is None else {"seed": seed})}, force)


def show_source(*objects: Any) -> None:
    """Display functions as they stand in the library, so that what you read is what runs."""
    for item in objects:
        function = inspect.unwrap(item)
        path, code = function.__module__.replace(".", "/"), inspect.cleandoc("\n" + inspect.getsource(function))
        display(Markdown(f"```python\n# {path}.py\n{code}\n```"))
