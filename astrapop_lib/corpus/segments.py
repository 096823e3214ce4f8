"""Cut a document into pieces short enough to rewrite, keeping what lay between them."""

import re
from collections.abc import Callable, Iterator

_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Jr", "vs", "e.g", "i.e")
_NOT_ABBREVIATED = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in _ABBREVIATIONS) + r"(?<!\b[A-Z]\.)"
_SENTENCE_GAP = re.compile(rf"(?:(?<=[.!?…]){_NOT_ABBREVIATED}|(?<=[.!?…][\"'”’)]))(\s+)")
_CLAUSE_GAP = re.compile(r"(?<=[,;:])(\s+)")
_WORD_GAP = re.compile(r"(\s+)")
_BULLET = r"(?:[-*•>]|#+|\d+[.)])[ \t]+"
# A blank line, a list item or a heading starts a block. Any other line break is only wrapping.
_BLOCK_START = re.compile(rf"[^\S\n]*(?:{_BULLET})?")

Piece = tuple[str, bool]  # text, and whether it is a segment rather than what lies between two


def _blocks(document: str) -> Iterator[tuple[str, str]]:
    """Paragraphs, list items and headings, each as (indent and bullet, the rest)."""
    lead, lines = "", list[str]()
    for line in document.splitlines(keepends=True):
        start = _BLOCK_START.match(line)
        opening = start.group() if start else ""
        if not lines or opening.strip() or "#" in lead or not lines[-1].strip() or not line.strip():
            yield lead, "".join(lines)
            lead, lines, line = opening, [], line[len(opening) :]
        lines.append(line)
    yield lead, "".join(lines)


def _fit(text: str, fits: Callable[[str], bool], gaps: tuple[re.Pattern[str], ...]) -> Iterator[Piece]:
    """Pack greedily at the first kind of gap, and go on to finer gaps for whatever is still too long."""
    if not gaps or fits(text):
        yield text, True
        return
    current, *rest = gaps[0].split(text)
    for gap, part in zip(rest[::2], rest[1::2], strict=True):
        if fits(current + gap + part):
            current += gap + part
        else:
            yield from _fit(current, fits, gaps[1:])
            yield gap, False
            current = part
    yield from _fit(current, fits, gaps[1:])


def segment(document: str, fits: Callable[[str], bool]) -> list[Piece]:
    """Whole sentences where they fit, else clauses, else words. Joined, the pieces are the document."""
    pieces: list[Piece] = []
    for lead, block in _blocks(document):
        body = block.rstrip()
        pieces += [(lead, False), *_fit(body, fits, (_SENTENCE_GAP, _CLAUSE_GAP, _WORD_GAP))]
        pieces.append((block[len(body) :], False))
    return [(text, is_segment) for text, is_segment in pieces if text]
