"""Typing habits, dealt out at random to make any number of new authors from the same texts."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

Edit = Callable[[str], str]

SHORT_FORMS = [
    {"you": "u", "your": "ur"},
    {"going to(?= (?:be|get|do|have|make|take|try|need|go)\\b)": "gonna", "want to": "wanna", "kind of": "kinda"},
    {"though": "tho", "through": "thru"},
    {"because": "bc", "people": "ppl", "probably": "prob"},
    {"because": "cuz", "please": "pls", "thanks": "thx"},
    {"with": "w/", "without": "w/o"},
    {"and": "&"},
    {"to be honest": "tbh", "in my opinion": "imo", "by the way": "btw", "I don't know": "idk"},
]
AUXILIARIES = "do does did is are was were has have had would could should".split()
CONTRACTIONS = {
    **{f"{verb} not": f"{verb}n't" for verb in AUXILIARIES},
    **{f"{who} will": f"{who}'ll" for who in "I you we they he she it".split()},
    **{f"{who} are": f"{who}'re" for who in "you we they".split()},
    **{f"{who} is": f"{who}'s" for who in "it that there he she what".split()},
    "I am": "I'm", "I would": "I'd", "cannot": "can't", "will not": "won't",
}  # fmt: skip
_BEFORE_A_WORD = r"(?= (?!(?:I|you|we|they|he|she|it|that|there|this|been|got|and|but|or|so)\b)\w)"


def _sub(pattern: str, replacement: str | Callable[[re.Match[str]], str]) -> Edit:
    return lambda text: re.sub(pattern, replacement, text)


def _swap(table: dict[str, str], context: str = "") -> Edit:
    """Replace whole words, and keep an opening capital."""
    pattern = re.compile(rf"\b(?:{'|'.join(f'({old})' for old in table)})\b(?!['’]){context}", re.IGNORECASE)
    options = list(table.values())

    def replace(match: re.Match[str]) -> str:
        new = options[(match.lastindex or 1) - 1]
        return new[0].upper() + new[1:] if match[0][0].isupper() else new

    return lambda text: pattern.sub(replace, text)


def _join_sentences(joint: str) -> Edit:
    return _sub(r"(?<=[a-z]{3})\. (I\b|[A-Z])", lambda m: joint + (m[1] if m[1] == "I" else m[1].lower()))


def _curl_quotes(text: str) -> str:
    return re.sub(r'"([^"]*)"', r"“\1”", re.sub(r"(?<=\w)'", "’", text))


_DASH = r" (?:-|--|–|—) |—"
_FINAL_STOP = r"(?<![.!?])\.$"
# Each row: how common the habit is among careful writers and among careless ones, then its alternative forms.
_HABITS: list[tuple[float, float, list[Edit]]] = [
    (0.3, 0.7, [_swap(CONTRACTIONS, _BEFORE_A_WORD)]),
    (0.3, 0.0, [_swap({short: long for long, short in CONTRACTIONS.items() if short != "I'd"}, _BEFORE_A_WORD)]),
    *((0.0, 0.08, [_swap(forms)]) for forms in SHORT_FORMS),
    (0.0, 0.3, [_sub(r",(?= )", "")]),
    (0.0, 0.4, [_join_sentences(joint) for joint in (", ", ", ", ", ", " ", "... ", " - ")]),
    (0.3, 0.6, [_sub(_DASH, dash) for dash in (" - ", " -- ", "—", " – ", ", ", ", ", "- ")]),
    (0.2, 0.8, [_sub(r"; ", ", ")]),
    (0.3, 0.3, [_sub(r"!+", ".")]),
    (0.05, 0.2, [_sub(_FINAL_STOP, end) for end in ("!", "!", "...", "..")]),
    (0.1, 0.7, [_sub(_FINAL_STOP, "")]),
    (0.1, 0.3, [_sub(r"\.\.\.", dots) for dots in ("..", "…", "....", ".")]),
    (0.0, 0.1, [_sub(r"(?<![?!])([?!])(?![?!])", marks) for marks in (r"\1\1", r"\1\1\1", r" \1")]),
    (0.0, 0.4, [str.lower, _sub(r"(?:^|(?<=[.!?] ))(?!I\b)[A-Z](?![A-Z])", lambda m: m[0].lower())]),
    (0.0, 0.3, [_sub(r"\bI\b", "i")]),
    (0.0, 0.35, [_sub(r"(?<=[A-Za-z])'(?=[a-z])", "")]),
    (0.15, 0.15, [_curl_quotes]),
    (0.08, 0.02, [_sub(r"(?<=[a-z][.!?]) ", "  ")]),
]


@dataclass(frozen=True)
class Habits:
    """One author's edits, each with the share of their texts that it touches."""

    edits: tuple[tuple[Edit, float], ...] = ()

    @classmethod
    def draw(cls, carelessness: float, rng: random.Random) -> "Habits":
        chosen = [forms for low, high, forms in _HABITS if rng.random() < low + (high - low) * carelessness]
        return cls(tuple((rng.choice(forms), rng.choice([0.6, 0.9, 1, 1])) for forms in chosen))

    def apply(self, text: str, rng: random.Random) -> str:
        for edit, rate in self.edits:
            if rng.random() < rate:
                text = edit(text)
        return text
