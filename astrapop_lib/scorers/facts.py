"""Rules that catch a rewrite changing what can be checked: numbers, names, links, negation and so on."""

import re
from collections import Counter
from collections.abc import Sequence

from astrapop_lib.corpus.habits import AUXILIARIES
from astrapop_lib.corpus.phrasebook import exchanged_words
from astrapop_lib.corpus.spans import SPAN
from astrapop_lib.corpus.words import words
from astrapop_lib.scorers.vocabulary import is_everyday, may_replace, obscenities

_NUMBER = re.compile(
    r"(?:(?<![\w-])[-+−])?[$€£¥]?\d(?:[\d.,:/–-]*\d)?(?:[%+]| ?[ap]m\b|[a-z]{1,3}\b)?"
    r"|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|half)\b"
)
_NEGATIONS = {
    *"not no never nothing none nobody nowhere neither nor without unless cannot unable idk dunno nope nah".split(),
    *(f"{verb}nt" for verb in [*AUXILIARIES, "must", "need", "ca", "wo", "ai"]),
}
_PEOPLE = [
    {"he", "him", "his", "himself", "hes", "hed"},
    {"she", "her", "hers", "herself", "shes"},
    {"we", "us", "our", "ours", "ourselves", "weve"},
]
_DAYS = {"today", "tonight", "tomorrow", "yesterday"}
_NOT_NAMES = {"i", "im", "id", "ive", "ill", "ok", "imo", "imho", "tbh", "btw", "fyi", "idk", "lol", "omg"}
COPIED_WORDS = 6


def numbers(text: str) -> list[str]:
    return _NUMBER.findall(SPAN.sub(" ", text).lower())


def names(text: str) -> set[str]:
    """Capitalised words. One that opens a sentence counts unless it is an everyday word."""
    found = set()
    for sentence in re.split(r"[.!?…:]\W*\s", SPAN.sub(" ", text)):
        for place, token in enumerate(re.findall(r"[^\W_]+", re.sub(r"['’]\w*", "", sentence))):
            everyday = is_everyday(token.lower()) or is_everyday(f"{token.lower()}t")  # "Didn" is left of "Didn't"
            if token[0].isupper() and not (everyday and (place == 0 or sentence.isupper())):
                found.add(token.lower())
    return found - _NOT_NAMES


def kept_names(source: str, rewrite: str) -> set[str]:
    """An author who writes in lower case may do so with names."""
    return names(source) & {
        *re.findall(r"[^\W_]+", rewrite.lower()),
        *(w.removesuffix("s") for w in words(rewrite)),
        *words(rewrite),
    }


def negations(text: str) -> int:
    return sum(word in _NEGATIONS for word in words(text.replace("w/o", "without")))


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s|ly)$", "", word)


def content_missing(text: str, other: str) -> set[str]:
    """The words of `text` that `other` has in no form, and for which it has no known substitute."""
    own, others = Counter(words(text)), Counter(words(other))
    stems, new = set(map(_stem, others)), (others - own).keys()
    return {word for word in own if _stem(word) not in stems and (word in _DAYS or not may_replace(word, new))}


def invented(source: str, rewrite: str) -> set[str]:
    return content_missing(rewrite, source) - exchanged_words(source, rewrite)


def _phrases(text: str, length: int) -> set[tuple[str, ...]]:
    found = words(text)
    return {tuple(found[start : start + length]) for start in range(len(found) - length + 1)}


def copies_exemplars(source: str, rewrite: str, exemplars: Sequence[str]) -> bool:
    """Whether a content word, or a long phrase, has come from the exemplars and not from the source."""
    shown = " ".join(exemplars)
    phrases = _phrases(rewrite, COPIED_WORDS) - _phrases(source, COPIED_WORDS)
    return bool(invented(source, rewrite) & set(words(shown)) or phrases & _phrases(shown, COPIED_WORDS))


def adds_obscenity(source: str, rewrite: str, exemplars: Sequence[str]) -> bool:
    def spelt(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.lower()))  # "he'll" must not pass for another word

    added = (spelt(rewrite) - spelt(source)) & obscenities()
    return bool(added and added - spelt(" ".join(exemplars)))


def _people(text: str) -> list[bool]:
    return [not group.isdisjoint(re.findall(r"\w+", text.lower())) for group in _PEOPLE]


def _quotations(text: str) -> list[list[str]]:
    return [words(quoted) for quoted in re.findall(r"[\"“]([^\"“”]*)[\"”]", text)]


def _markup(text: str) -> tuple[Counter[str], int]:
    return Counter(re.findall(r"""[*_~^|<>\[\]{}\\#=\n]|^[-+•] """, text)), text.count("(") - text.count(")")


def _stutters(text: str) -> int:
    return len(re.findall(r"\b(\w+(?: \w+){0,3}) \1\b", " ".join(words(text))))


def faults(source: str, rewrite: str, exemplars: Sequence[str] = ()) -> list[str]:
    """The name of every rule that the rewrite breaks."""
    before, after = words(source), words(rewrite)
    broken = {
        "numbers": numbers(source) != numbers(rewrite),
        "links and code": SPAN.findall(source) != SPAN.findall(rewrite),
        "names": kept_names(source, rewrite) != names(source),
        "negation": negations(source) != negations(rewrite),
        "question": ("?" in source) != ("?" in rewrite),
        "people": _people(source) != _people(rewrite),
        "quotation": _quotations(source) != _quotations(rewrite),
        "lost words": bool(content_missing(source, rewrite) - exchanged_words(source, rewrite)),
        "invented words": bool(invented(source, rewrite)),
        "length": not after or not 0.65 * len(before) - 1 <= len(after) <= 1.4 * len(before) + 3,
        "stutter": _stutters(rewrite) > _stutters(source),
        "markup": _markup(source) != _markup(rewrite),
        "copied": copies_exemplars(source, rewrite, exemplars),
        "obscenity": adds_obscenity(source, rewrite, exemplars),
    }
    return [name for name, fails in broken.items() if fails]
