"""Short hashes of values, folders and source code, which tell when a stage must run again."""

import ast
import functools
import hashlib
import json
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
# These cannot change a result. (Settings count by their values.)
_PLUMBING = {
    f"astrapop_lib.{name}"
    for name in ("checkpoints", "config", "errors", "hub", "progress", "resources", "run", "storage")
}


def of_value(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def of_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:32]


def of_folder(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(p for p in folder.rglob("*") if p.is_file()):
        digest.update(path.relative_to(folder).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:32]


@functools.cache
def _read(module: str) -> tuple[str, set[str]]:
    """A module's code without comments or docstrings, and the names that it imports from the library."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    if module in _PLUMBING or not path.is_file():
        return "", set()
    tree, imports = ast.parse(path.read_bytes()), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:]
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("astrapop_lib"):
            imports |= {str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)}
    return ast.unparse(tree), imports


def of_code(module: str) -> str:
    """Covers a module and all of the library that it imports, directly or not."""
    code, waiting = {}, {module}
    while waiting:
        name = waiting.pop()
        code[name], imports = _read(name)
        waiting |= imports - code.keys()
    return of_value({name: text for name, text in code.items() if text})
