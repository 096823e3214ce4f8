"""`astrapop init`: copy the course out of the package, for a learner to work in."""

import shutil
from pathlib import Path

from astrapop_lib.resources import resource
from astrapop_lib.storage import replacing, visible_files


def copy_course(destination: Path) -> tuple[int, int]:
    """How many files were copied, and how many were there already and so were left alone."""
    folders = [resource("notebooks"), resource("docs")]
    files = {
        path: destination / path.relative_to(folder.parent) for folder in folders for path in visible_files(folder)
    }
    new = {path: copy for path, copy in files.items() if not copy.exists()}
    for path, copy in new.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        with replacing(copy) as partial:
            shutil.copyfile(path, partial)
    return len(new), len(files) - len(new)
