"""Cut a paragraph into pieces short enough to rewrite, and make the rewritten pieces meet again."""

import re
from collections.abc import Callable, Iterator

_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Jr", "vs", "e.g", "i.e")
_NOT_ABBREVIATED = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in _ABBREVIATIONS) + r"(?<!\b[A-Z]\.)"
_SENTENCE_GAP = re.compile(rf"(?:(?<=[.!?…]){_NOT_ABBREVIATED}|(?<=[.!?…][\"'”’)]))(\s+)")
_CLAUSE_GAP = re.compile(r"(?<=[,;:])(\s+)")
_WORD_GAP = re.compile(r"(\s+)")
_STOPS, _MARKS = tuple(".!?…"), ".!?…,;: "

Fits = Callable[[str], bool]


def split(
    text: str, fits: Fits, gaps: tuple[re.Pattern[str], ...] = (_SENTENCE_GAP, _CLAUSE_GAP, _WORD_GAP)
) -> Iterator[str]:
    """Segment, gap, segment, ...: whole sentences where they fit, else clauses, else words."""
    if not gaps or fits(text):
        yield text
        return
    current, *rest = gaps[0].split(text)
    for gap, part in zip(rest[::2], rest[1::2], strict=True):
        if fits(current + gap + part):
            current += gap + part
        else:
            yield from split(current, fits, gaps[1:])
            yield gap
            current = part
    yield from split(current, fits, gaps[1:])


def _ends_sentence(text: str) -> bool:
    return text.rstrip("\"'”’)").endswith(_STOPS)


def stitch(before: str, source: str, rewrite: str, runs_on: bool) -> str:
    """A model treats each segment as a whole message. Undo that where the segment `runs_on`, or follows a comma."""
    if before and not _ends_sentence(before) and source[0].islower():
        rewrite = re.sub(r"^(?!I\b)[A-Z](?![A-Z])", lambda first: first[0].lower(), rewrite)
    if runs_on and not (_ends_sentence(source) and _ends_sentence(rewrite)):
        rewrite = rewrite.rstrip(_MARKS) + source[len(source.rstrip(_MARKS)) :]
    return rewrite
