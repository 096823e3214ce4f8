"""Whether one small edit is of a kind that is known to keep the meaning."""

import functools

from astrapop_lib.corpus.substitutions import LONGEST, Phrase, substitutions
from astrapop_lib.scorers.facts import fixed_parts


def _phrases(text: str) -> set[Phrase]:
    return {tuple(phrase.split()) for phrase in text.split(",")}


# These may come or go anywhere, and those at the start of a clause. "That" may do so inside one.
FILLERS = _phrases("just, really, actually, honestly, basically, please, and, lol, haha, tbh, imo, to be honest")
OPENERS = _phrases("i, im, i am, ive, i have, it, its, it is, the, well, so, oh, ok, okay, i mean, personally, then")


@functools.lru_cache(maxsize=100_000)
def is_known_edit(old: Phrase, new: Phrase, least: float, opens: bool = False) -> bool:
    """True if `new` can be had from `old`, from left to right, by copying and by attested substitutions."""
    if old == new:
        return True
    for i in range(min(len(old), LONGEST) + 1):
        for j in range(not i, min(len(new), LONGEST) + 1):
            a, b = old[:i], new[:j]
            if a and b:
                known = a == b or (b in substitutions(least).get(a, ()) and fixed_parts(a) == fixed_parts(b))
            else:
                known = (a or b) in FILLERS or (not (old and new) and (a or b) in (OPENERS if opens else {("that",)}))
            if known and is_known_edit(old[i:], new[j:], least):
                return True
    return False
