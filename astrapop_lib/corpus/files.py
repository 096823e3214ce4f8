"""Read a user's text files."""

import re
from pathlib import Path

from astrapop_lib.errors import UserError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None


def split_samples(text: str) -> list[str]:
    """One sample per line, or per paragraph where the lines were wrapped."""
    samples = []
    for paragraph in re.split(r"\n\s*\n", text.strip()):
        lines = [" ".join(line.split()) for line in paragraph.splitlines()]
        samples += [" ".join(lines)] if _is_wrapped(lines) else lines
    return samples


def _is_wrapped(lines: list[str]) -> bool:
    """Wrapping breaks a line only where the next word would not have fitted, mostly in mid-sentence."""
    width = max(map(len, lines), default=0)
    breaks = list(zip(lines, lines[1:], strict=False))
    full = all(len(line) + 1 + len(following.partition(" ")[0]) > 0.9 * width for line, following in breaks)
    in_mid_sentence = sum(not line.endswith((".", "!", "?")) for line, _ in breaks)
    return width >= 40 and full and 2 * in_mid_sentence >= len(breaks) > 0
