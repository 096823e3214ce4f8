"""Read a user's text files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import TextIO

from astrapop_lib.errors import UserError


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Line endings stay as they are, so that a rewritten file keeps them."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise UserError(
            f"{path} is not UTF-8 text. Save it again with the encoding UTF-8 (in Excel, as CSV UTF-8)."
        ) from None


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def split_samples(text: str) -> list[str]:
    """One sample per line, or per paragraph if the lines were wrapped."""
    blocks = re.split(r"\n\s*\n", text.strip())
    paragraphs = [[" ".join(line.split()) for line in block.splitlines()] for block in blocks]
    if _is_wrapped(paragraphs):
        return [" ".join(lines) for lines in paragraphs]
    return [line for lines in paragraphs for line in lines]


def read_samples(path: Path) -> list[str]:
    if not (samples := split_samples(read_text(path))):
        raise UserError(f"{path} is empty. Give at least one text by the author to imitate.")
    return samples


def mix(*authors: Sequence[str]) -> list[str]:
    """Several authors' texts as one target, a text of each in turn."""
    return [text for texts in zip_longest(*authors) for text in texts if text is not None]


def _is_wrapped(paragraphs: list[list[str]]) -> bool:
    """Wrapping breaks a line only where the next word would not have fitted, mostly in mid-sentence."""
    breaks = [pair for lines in paragraphs for pair in pairwise(lines)]
    width = max((len(line) for line, _ in breaks), default=0)
    full = sum(len(line) + 1 + len(following.partition(" ")[0]) > 0.9 * width for line, following in breaks)
    running_on = sum(not line.endswith((".", "!", "?")) and following[:1].islower() for line, following in breaks)
    return width >= 40 and full > 0.8 * len(breaks) and running_on >= 0.5 * len(breaks)
