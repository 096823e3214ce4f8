"""Find the folders that ship with the library."""

from pathlib import Path
from typing import Literal


def resource(name: Literal["data", "docs", "notebooks"]) -> Path:
    """A wheel carries the folder inside the package; a checkout keeps it beside the package."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name
