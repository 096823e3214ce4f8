"""A document's layout: what is prose to rewrite, and what must come back untouched around it."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from astrapop_lib.corpus.segments import Fits, split, stitch
from astrapop_lib.corpus.spans import hide_spans, restore_spans

_LEAD = re.compile(r"\s*(?P<bullet>(?:[-*+•]|#+|\d+[.)]|[a-z]\))[ \t]+(?:\[[ xX]\][ \t]+)?)?")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
# Quoted mail, table rows, mail headers and indented code.
_VERBATIM = re.compile(
    r"\s*(?:>|&gt;|\||(?:From|To|Cc|Date|Sent):)|(?: {4}|\t)(?!\s*(?:[-*+•]|\d+\.) ).*(?:[={}]|\w\(|;\s*$)"
)


@dataclass(frozen=True)
class Block:
    """A paragraph, list item or heading, between its indent or bullet and its line end."""

    lead: str
    body: str = ""
    tail: str = ""


def _was_wrapped(line: str, following: str, width: int) -> bool:
    """Wrapping breaks a line only where the next word would not have fitted. Any other break was meant."""
    line = line.rstrip()
    meant = line.endswith((":", "!", "?", ".")) and len(line) > 100
    return width >= 30 and not meant and len(line) + 1 + len(following.split()[0]) > 0.8 * width


def _prose_blocks(lines: Sequence[str]) -> Iterator[Block]:
    """`lines` are neighbours, and none is blank."""
    width, groups = max((len(line.rstrip()) for line in lines), default=0), list[tuple[str, list[str]]]()
    for previous, line in zip(["", *lines], lines, strict=False):
        lead = _LEAD.match(line)
        assert lead
        if groups and not lead["bullet"] and "#" not in groups[-1][0] and _was_wrapped(previous, line, width):
            groups[-1][1].append(line)
        else:
            groups.append((lead[0], [line[lead.end() :]]))
    for opening, group in groups:
        text = "".join(group)
        yield Block(opening, text.rstrip(), text[len(text.rstrip()) :])


def blocks(document: str) -> Iterator[Block]:
    """Joined, the blocks are the document. A line that is not prose is a block with no body."""
    prose, fence = list[str](), ""
    for line in document.splitlines(keepends=True):
        mark = _FENCE.match(line)
        if fence or mark or _VERBATIM.match(line) or not any(map(str.isalnum, line)):
            yield from _prose_blocks(prose)
            yield Block(line)
            prose = []
            if mark and mark[1].startswith(fence):
                fence = "" if fence else mark[1]
        else:
            prose.append(line)
    yield from _prose_blocks(prose)


class _Paragraph:
    def __init__(self, block: Block, fits: Fits) -> None:
        self.block = block
        hidden, self.spans = hide_spans(" ".join(line.strip() for line in block.body.splitlines()))
        self.parts = list(split(hidden, fits)) if hidden else []

    def render(self, rewrites: Sequence[str]) -> str:
        block, sources = self.block, self.parts[::2]
        if list(rewrites) == sources:
            return block.lead + block.body + block.tail
        parts = list(self.parts)
        for i, (before, source, rewrite) in enumerate(zip(["", *sources], sources, rewrites, strict=False)):
            runs_on = i + 1 < len(sources) or source.endswith((",", ":", ";")) or "#" in block.lead
            parts[2 * i] = stitch(before, source, rewrite, runs_on)
        return self._wrap(block.lead + restore_spans("".join(parts), self.spans)) + block.tail

    def _wrap(self, text: str) -> str:
        """To the width, indent and line ending that the paragraph had."""
        first, *rest = (self.block.lead + self.block.body).splitlines(keepends=True)
        if not rest:
            return text
        width, indent = max(len(line.rstrip()) for line in [first, *rest]), rest[0].removesuffix(rest[0].lstrip())
        wrapper = textwrap.TextWrapper(
            width, subsequent_indent=indent, expand_tabs=False, replace_whitespace=False,
            break_long_words=False, break_on_hyphens=False,
        )  # fmt: skip
        return ("\r\n" if first.endswith("\r\n") else "\n").join(wrapper.wrap(text))


class Document:
    """A text as `segments`, each on one line and with stand-ins for its links and code."""

    def __init__(self, text: str, fits: Fits) -> None:
        self._paragraphs = [_Paragraph(block, fits) for block in blocks(text)]
        self.segments = [segment for paragraph in self._paragraphs for segment in paragraph.parts[::2]]

    def render(self, rewrites: Sequence[str]) -> str:
        """The document with these in place of its segments. A paragraph with no change comes back exactly."""
        waiting = iter(rewrites)
        return "".join(p.render([next(waiting) for _ in p.parts[::2]]) for p in self._paragraphs)
