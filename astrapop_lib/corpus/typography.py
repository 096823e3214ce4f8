"""Other ways to type the same words."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from astrapop_lib.corpus.edits import WORD, Edit, apply_edits
from astrapop_lib.corpus.words import words

_PAUSES = (", ", "; ", " - ", " -- ", "- ", "—", " — ", " – ", "... ", "...", ".. ", "… ")
_STOPS = (". ", "! ", ".  ")
_ENDINGS = ("", ".", "!", "!!", "...", "..", "…")
_AFTER_A_COMMA = {"and", "but", "so", "or", "because", "though", "although", "too", "then", "since", "if", "as"}
_SUBORDINATORS = set("if when once while although though because since after before unless as in for with".split())
_SENTENCE_OPENERS = re.compile(r"(?:i|you|he|she|it|we|they|the|that|this|there|but|and|so|just|my)\b", re.IGNORECASE)


def typed_like(source: str, sample: str) -> str:
    """The source's words, with the sample's case and punctuation wherever the sample copied them."""
    old, new = list(WORD.finditer(source)), list(WORD.finditer(sample))
    ours, theirs = (["^", *("".join(words(word[0])) for word in found), "$"] for found in (old, new))
    # Word 0 is the empty start of a text, and the last is its empty end.
    here, there = ([(0, 0), *(w.span() for w in f), (len(t), len(t))] for f, t in [(old, source), (new, sample)])
    edits = [
        Edit(here[a][0], here[a + size - 1][1], sample[there[b][0] : there[b + size - 1][1]])
        for a, b, size in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
        if size
    ]
    return apply_edits(source, edits)


def _in_a_list(text: str, comma: int) -> bool:
    """With another comma or an `and` close by, this one probably keeps items apart."""
    before, after = text[:comma].split()[-3:], text[comma + 1 :].split()[:4]
    return "," in "".join([*before, *after[:3]]) or not {"and", "or"}.isdisjoint(after[1:3])


def _follows_a_clause(text: str, end: int) -> bool:
    """Whether what comes before could stand as a sentence."""
    found = words(re.split(r"[.!?]", text[:end])[-1])
    return len(found) > 3 and found[0] not in _SUBORDINATORS


def _joints(text: str, shown: str) -> Iterator[Edit]:
    pauses, stops = (
        [mark for mark in marks if mark in (", ", ". ") or re.search(rf"\w{re.escape(mark)}\w", shown)]
        for marks in (_PAUSES, _STOPS)
    )
    for gap in re.finditer(r"(?<=[a-z]{2})([^\w'’]+)(?=([A-Za-z]+))", text):
        mark, word, (start, end) = gap[1], gap[2], gap.span()
        if mark in _STOPS:
            yield from (Edit(start, end, new) for new in stops)
            yield from (Edit(start, end + 1, new + (word if word == "I" else word[0].lower())) for new in pauses)
        elif mark == ", " and _in_a_list(text, start):
            continue
        elif mark in _PAUSES:
            yield from (Edit(start, end, new) for new in [*pauses, *([" "] if mark == ", " else [])])
            if _SENTENCE_OPENERS.match(word) and _follows_a_clause(text, start):
                yield Edit(start, end + 1, ". " + word[0].upper())
        elif mark == " " and word in _AFTER_A_COMMA:
            yield Edit(start, end, ", ")


def _spellings(text: str, shown: str) -> Iterator[Edit]:
    for start in re.finditer(r"(?:^|(?<=[.!?] ))[A-Za-z](?![A-Z])|\b[iI]\b(?!\.)", text):
        yield Edit(*start.span(), start[0].swapcase())
    for mark in re.finditer(r"(?<=\w)['’](?=\w)", text):
        yield from (Edit(*mark.span(), new) for new in ("", "'", "’") if new in shown)


def retypings(text: str, like: Sequence[str]) -> list[Edit]:
    """Changes of case and punctuation. Apart from commas and full stops, a mark must be one that `like` has."""
    shown = "\n".join(like)
    edits = [*_joints(text, shown), *_spellings(text, shown)]
    if ending := re.search(r"(?<=\w)[.!…]*$", text):
        endings = {".", *(sample[len(sample.rstrip(".!…")) :] for sample in like)}
        edits += [Edit(*ending.span(), new) for new in _ENDINGS if new in endings]
    return [edit for edit in dict.fromkeys(edits) if edit.text != text[edit.start : edit.end]]
