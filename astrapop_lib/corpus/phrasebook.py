"""The changes of wording that a checked rewrite may make. data/README.md gives the format of the rules."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from astrapop_lib.corpus.edits import WORD, Edit, capitalised
from astrapop_lib.corpus.words import words
from astrapop_lib.resources import resource

LONGEST = 5  # words in a phrase that is replaced
_RULE = re.compile(r"(?:\((.*?)\) )?([^()>]+?)(?: \((.*?)\))? > (.+)")
_CLAUSE_END = re.compile(r"[.!?,;:…—–()]|\s-|--")
_SENTENCE_START = re.compile(r"(?:^|[.!?…:])\W*$")
_TWO_READINGS = {"were", "its", "ill", "well", "id", "hell", "shell", "wed", "shed", "lets"}


def _key(word: str) -> str:
    """`Don’t` and `dont` are one word, but `we're` and `were` are two."""
    word = "0" if word[:1].isdigit() else word.lower().replace("’", "'")
    return word if word.replace("'", "") in _TWO_READINGS else word.replace("'", "")


@functools.cache
def _classes() -> dict[str, list[str]]:
    listed = yaml.safe_load((resource("data") / "phrasebook" / "classes.yaml").read_bytes())
    return {f"@{name}": text.split() + ["0"] * (name == "number") for name, text in listed.items()}


class Guard(NamedTuple):
    """The neighbours that a phrase must have on one side, or must not have."""

    listed: frozenset[str]
    wanted: bool

    @staticmethod
    @functools.cache
    def parse(text: str) -> "Guard":
        entries = text.replace("!", "").split("/")
        listed = (word for entry in entries for word in (_classes()[entry] if entry.startswith("@") else [entry]))
        return Guard(frozenset(map(_key, listed)), not text.startswith("!"))

    def allows(self, neighbour: str) -> bool:
        return (neighbour in self.listed) == self.wanted


class Rule(NamedTuple):
    before: Guard
    after: Guard
    options: tuple[str, ...]


def parse_rule(line: str) -> tuple[tuple[str, ...], Rule]:
    if not (match := _RULE.fullmatch(line)):
        raise ValueError(f"The phrasebook's line {line!r} is not of the form `(guard) old (guard) > new | new`.")
    before, old, after, new = match.groups()
    options = tuple("" if option == "-" else option for option in new.split(" | "))
    return tuple(map(_key, old.split())), Rule(Guard.parse(before or "!"), Guard.parse(after or "!"), options)


@functools.cache
def _rules() -> dict[tuple[str, ...], list[Rule]]:
    rules = defaultdict(list)
    for path in sorted((resource("data") / "phrasebook").glob("*.txt")):
        for old, rule in map(parse_rule, path.read_text(encoding="utf-8").splitlines()):
            rules[old].append(rule)
    return dict(rules)


def _matches(text: str) -> Iterator[tuple[int, int, str, str, Rule]]:
    """(start, end, the neighbour before, the one after, a rule for that phrase). A phrase has only spaces in it."""
    found, gaps = list(WORD.finditer(text)), WORD.split(text)
    keys = [_key(word[0]) for word in found]
    for i in range(len(found)):
        before = "^" if i == 0 or _CLAUSE_END.search(gaps[i]) else keys[i - 1]
        for j in range(i + 1, min(i + LONGEST, len(found)) + 1):
            after = "$" if j == len(found) or _CLAUSE_END.search(gaps[j]) else keys[j]
            after += "-" * (after != "$" and gaps[j + 1] == "-")  # "big" in "big-endian" is no neighbour
            for rule in _rules().get(tuple(keys[i:j]), ()):
                yield found[i].start(), found[j - 1].end(), before, after, rule
            if gaps[j] != " ":
                break


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Not part of a name, or of a compound such as `well-known`."""
    capitals = re.finditer(r"\b(?!I\b)[A-Z]|\B[A-Z]", text[start:end])
    named = any(not _SENTENCE_START.search(text[: start + capital.start()]) for capital in capitals)
    return not (named or re.search(r"\w[-/&.]$", text[:start]) or re.match(r"[-/&]\w", text[end:]))


def _fit_in(text: str, start: int, end: int, new: str) -> Edit | None:
    """Mend the commas, the capital and the article around new words."""
    head, tail = text[:start], text[end:]
    opens = bool(_SENTENCE_START.search(head))
    upper = opens and text[start].isupper() and not (text[start] == "I" and re.search(r"(?:^|[.!?] )[a-z]", text))
    if new:
        new = new if tail.startswith(" ") else new.rstrip(",")
        if new.startswith(","):
            start, new = (start - 1, new) if re.search(r"\w $", head) else (start, new.lstrip(", "))
    elif following := re.match(r",? (\w)" if opens or head.endswith(", ") else r" (\w)", tail):
        end, new = end + following.end(), following[1]
    elif closing := re.search(r"(?<=\w),? $", head):
        return Edit(closing.start(), end, "", reworded=True)
    else:
        return None
    if article := re.search(r"\b([Aa])n? $", head):
        vowel = re.match(r"(?!us[eu]|uni|one)[aeiou]|hour|honest", new + text[end:])
        start, new = article.start(), f"{article[1]}{'n' if vowel else ''} {new}"
    return Edit(start, end, capitalised(new) if upper else new, reworded=True)


def rewordings(text: str) -> list[Edit]:
    """Every edit that the phrasebook offers for a text."""
    edits = (
        _fit_in(text, start, end, new)
        for start, end, before, after, rule in _matches(text)
        if rule.before.allows(before) and rule.after.allows(after) and _stands_alone(text, start, end)
        for new in rule.options
    )
    return list(dict.fromkeys(edit for edit in edits if edit))


@functools.lru_cache(maxsize=1024)
def _offered(source: str) -> list[tuple[list[str], list[str]]]:
    return [(words(source[a:b]), words(new)) for a, b, _, _, rule in _matches(source) for new in rule.options]


def exchanged_words(source: str, rewrite: str) -> set[str]:
    """The words that one text lacks and the other has, where a rule accounts for that."""
    found = set(words(rewrite))
    return {word for old, new in _offered(source) if found.issuperset(new) for word in {*old} ^ {*new}}
