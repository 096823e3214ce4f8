"""List files, and write them so that a reader or a crash finds the old one or the new one, never half of one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from astrapop_lib.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden file to write, which takes the place of `path` if all goes well."""
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """A link is followed, a file keeps its permissions, and a device or a pipe is written in place."""
    with nullcontext(path) if path.exists() and not path.is_file() else replacing(path.resolve()) as partial:
        if path.is_file():
            partial.touch(path.stat().st_mode)
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def visible_files(path: Path) -> list[Path]:
    """A file itself, or all that are below a folder and not hidden."""
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    found = [] if path.is_dir() else [path]
    for folder, below, names in os.walk(path, followlinks=True):
        below[:] = [name for name in below if not name.startswith((".", "__MACOSX"))]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(found)
