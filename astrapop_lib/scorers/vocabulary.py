"""Which words are a matter of style, which are obscene, and whether a text is English at all."""

import functools
from collections import Counter, defaultdict
from collections.abc import Set
from importlib.resources import files
from itertools import permutations

from astrapop_lib.corpus.habits import SHORT_FORMS
from astrapop_lib.corpus.wordings import load_wordings
from astrapop_lib.corpus.words import words

_CHAT = """lol lmao haha hahaha omg ugh um uh hmm huh oh ah hey yo nah nope yup ya ok idk imo imho tbh ngl fyi r ur
youll theyll itll hell shell wed hed theyd youd youve weve theyve wouldve couldve shouldve aint shall
whilst upon alot literally em ty oops aw"""
FREE = 40  # slots in which a word must be a choice to count as style wherever it stands


@functools.cache
def _choices() -> tuple[Counter[str], dict[str, set[str]]]:
    """In how many slots each word is a choice, and what the other options have in its place."""
    counts, dropped, swaps = Counter[str](), Counter[str](), defaultdict[str, set[str]](set)
    for slot in (slot for wording in load_wordings() for slot in wording if len(slot) > 1):
        options = [set(words(option)) for option in slot]
        counts.update(set.union(*options) - set.intersection(*options))
        dropped.update({word for one, other in permutations(options, 2) if other < one for word in one - other})
        for one, other in permutations(options, 2):
            for word in one - other:
                swaps[word] |= other - one
    fillers = [word for word, count in dropped.items() if count >= max(4, counts[word] / 4)]
    for word in words(" ".join([_CHAT, *fillers, *(text for forms in SHORT_FORMS for text in forms.values())])):
        counts[word] += FREE
    return counts, dict(swaps)


def is_everyday(word: str) -> bool:
    """Whether the model-written wordings ever treat a word as a choice."""
    return word in _choices()[0]


def may_replace(word: str, others: Set[str]) -> bool:
    """Whether a word may give way to `others`: it is pure style, or the wordings offer one of them in its place."""
    counts, swaps = _choices()
    return counts[word] >= FREE or not others.isdisjoint(swaps.get(word, ()))


@functools.cache
def obscenities() -> frozenset[str]:
    """Slurs and swearing, from the word list of the `better_profanity` package."""
    listed = (files("better_profanity") / "profanity_wordlist.txt").read_text(encoding="utf-8")
    return frozenset(listed.lower().splitlines())


def is_english(text: str) -> bool:
    """Whether a text has English words to restyle. A language model guesses only where few words are familiar."""
    found = [word for word in words(text) if word.isalpha()]
    familiar = sum(map(is_everyday, found))
    if familiar == 0 or familiar > 0.7 * len(found):
        return familiar > 0
    import py3langid  # slow to import

    scores = dict(py3langid.rank(text.lower()))
    return bool(scores["en"] > max(scores.values()) - 5)
