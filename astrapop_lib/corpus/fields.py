"""The names under which a corpus may keep its authors, texts, paraphrases and splits."""

import functools
import re
from typing import Any

from astrapop_lib.errors import UserError

Record = tuple[str, dict[str, Any]]  # where a row is, for messages, and its cells

AUTHOR = ("author", "writer", "user", "speaker", "author_id", "author_name", "user_id", "username", "native_lang")
TEXT = ("text", "body", "content", "message", "texts", "txt", "fulltext", "syms", "tgt")
_ROLES = {"author": AUTHOR, "text": TEXT, "neutral": ("neutral", "paraphrase", "src"), "split": ("split",)}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


@functools.lru_cache(maxsize=256)
def columns_of(header: tuple[str, ...], file: str) -> dict[str, str]:
    """The column for each role, whatever its case and spacing. A role's own name wins over the others for it."""
    columns = {}
    for role, names in _ROLES.items():
        known = set(map(_plain, names))
        found = [c for c in header if _plain(c) == role] or [c for c in header if _plain(c) in known]
        if len(found) > 1:
            raise UserError(f"In {file}, {found[0]!r} and {found[1]!r} could both be the {role}. Call only one {role}.")
        if found:
            columns[role] = found[0]
    return columns
