"""Build rewrites from the sound parts of several samples.

A small model seldom gets a whole sentence right, but most of its single edits are fine. So each sample is cut at the
words that it copied, pieces with an unknown edit are thrown away, and the rest are joined in new ways.
"""

import math
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from astrapop_lib.corpus.words import words
from astrapop_lib.scorers.edits import is_known_edit

_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")


class Piece(NamedTuple):
    """Text that leads from one copied word of the source up to and including the next. Word 0 is the start."""

    start: int
    end: int
    text: str
    edited: int  # words that it drops or replaces, or 1 if it only adds some


def pieces(source: str, sample: str, least: float) -> Iterator[Piece]:
    """The parts of a sample in which every edit is a known one."""
    old, new = ([""] + ["".join(words(word)) for word in _WORD.findall(text)] + [""] for text in (source, sample))
    ends, marks = [0, *(word.end() for word in _WORD.finditer(sample)), len(sample)], _WORD.split(source)
    blocks = SequenceMatcher(None, old[1:-1], new[1:-1], False).get_matching_blocks()
    copied = [
        (0, 0),
        *((a + i, b + i) for a, b, size in blocks for i in range(1, size + 1)),
        (len(old) - 1, len(new) - 1),
    ]
    for (a, b), (c, d) in zip(copied, copied[1:], strict=False):
        before, after = tuple(old[a + 1 : c]), tuple(new[b + 1 : d])
        if is_known_edit(before, after, least, opens=a == 0 or bool(re.search(r"[.!?,]", marks[a]))):
            yield Piece(a, c, sample[ends[b] : ends[d]], len(before) or min(len(after), 1))


def splice(source: str, samples: Sequence[str], count: int, strength: float, least: float, seed: int) -> list[str]:
    """`count` random ways through the source. A piece is likelier the more samples have it, and (at
    high `strength`) the more it edits.

    The source's own words fill in where no sample offers anything.
    """
    votes: dict[Piece, float] = defaultdict(float)
    for text, vote in [(source, 0.001), *((sample, 1 / len(samples)) for sample in samples)]:
        for piece in pieces(source, text, least):
            votes[piece] += vote
    last, boldness = max(piece.end for piece in votes), 5 * strength - 2
    onward, mass = defaultdict[int, dict[Piece, float]](dict), {last: 1.0}
    for piece in sorted(votes, reverse=True):  # from the end, so that each weight covers all that can follow
        onward[piece.start][piece] = votes[piece] * math.exp(boldness * piece.edited) * mass[piece.end]
        mass[piece.start] = sum(onward[piece.start].values())
    rng, texts = random.Random(seed), []
    for _ in range(count):
        place, text = 0, ""
        while place < last:
            (piece,) = rng.choices(list(onward[place]), list(onward[place].values()))
            place, text = piece.end, text + piece.text
        texts.append(text.strip())
    return texts
