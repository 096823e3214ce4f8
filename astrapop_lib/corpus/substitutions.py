"""Which phrase may stand for which, as counted in the model-written wordings and twins."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import combinations

from astrapop_lib.corpus.habits import CONTRACTIONS, SHORT_FORMS
from astrapop_lib.corpus.twins import twin_lines
from astrapop_lib.corpus.wordings import load_wordings
from astrapop_lib.corpus.words import words

Phrase = tuple[str, ...]
LONGEST = 4  # words in a phrase


def _differences(one: Phrase, other: Phrase) -> Iterator[tuple[Phrase, Phrase]]:
    """Two options whole, and without the words that both begin or end with."""
    yield one, other
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
        yield one, other
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
        yield one, other


def _attested() -> tuple[Counter[tuple[Phrase, Phrase]], list[Phrase]]:
    """In how many places two phrases were alternatives, and the texts in which they had the chance."""
    pairs, texts = Counter[tuple[Phrase, Phrase]](), []
    for wording in load_wordings():
        slots = [sorted({tuple(words(option)) for option in slot}) for slot in wording]
        texts += [phrase for slot in slots for phrase in slot]
        for slot in slots:
            pairs.update({pair for options in combinations(slot, 2) for pair in _differences(*options)})
    for _, split, *versions in twin_lines():
        if split == "train":
            one, other = (tuple(words(text)) for text in versions)
            texts += [one, other]
            edits = SequenceMatcher(None, one, other, False).get_opcodes()
            pairs.update((one[a:b], other[c:d]) for kind, a, b, c, d in edits if kind == "replace")
    return pairs, texts


@functools.cache
def substitutions(least: float) -> dict[Phrase, set[Phrase]]:
    """Each phrase's substitutes.

    For a phrase of one or two words, a substitute must occur in a share `least` of its uses.
    """
    pairs, texts = _attested()
    uses = Counter(p for text in texts for n in (1, 2) for p in zip(*(text[i:] for i in range(n)), strict=False))
    table = defaultdict[Phrase, set[Phrase]](set)
    for (one, other), count in pairs.items():
        count += pairs.get((other, one), 0)
        for old, new in [(one, other), (other, one)] if max(len(one), len(other)) <= LONGEST else []:
            if count >= least * uses[old] and old and new:
                table[old].add(new)
    for forms in [CONTRACTIONS, *SHORT_FORMS]:
        for long, short in forms.items():
            one, other = tuple(words(long.partition("(")[0])), tuple(words(short))
            if other:
                table[one].add(other)
                table[other].add(one)
    return dict(table)
