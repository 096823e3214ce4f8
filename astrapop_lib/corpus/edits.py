"""Small replacements in a text."""

import re
from collections.abc import Iterable
from typing import NamedTuple

WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")


class Edit(NamedTuple):
    """`text` takes the place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str
    reworded: bool = False  # as opposed to a change of case or punctuation


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """The edits must not overlap."""
    for edit in sorted(edits, reverse=True):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


def clash(text: str, one: Edit, other: Edit) -> bool:
    """Whether two edits overlap, or lie so close that each changes the setting in which the other was sound."""
    first, second = sorted([one, other])
    gap = text[first.end : second.start]
    if first.end > second.start or first.start == second.start:
        return True
    if one.reworded and other.reworded:
        return not WORD.search(gap)
    return (one.reworded or other.reworded) and not gap.strip()


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
