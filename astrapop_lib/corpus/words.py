"""A text's words without their spelling habits, and how many of them a rewrite changes."""

import re
from difflib import SequenceMatcher

MOST_EDITS = 7


def words(text: str) -> list[str]:
    """`Don't`, `don’t` and `dont` are one word."""
    return re.findall(r"[^\W_]+", re.sub("['’]", "", text.lower()))


def edit_level(source: str, rewrite: str) -> int:
    """Tenths of the words that differ, up to `MOST_EDITS`. At 0, little but case and punctuation has changed."""
    return min(round(10 * (1 - SequenceMatcher(None, words(source), words(rewrite), False).ratio())), MOST_EDITS)


def edits_for(strength: float) -> int:
    """The edit level that a strength from 0 to 1 asks for."""
    return round(strength * MOST_EDITS)
