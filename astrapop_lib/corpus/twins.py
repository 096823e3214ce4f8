"""Model-written messages in two versions, by pairs of invented authors."""

from collections.abc import Iterator

import pandas as pd

from astrapop_lib.corpus.spans import hide_spans
from astrapop_lib.resources import resource


def twin_lines() -> Iterator[tuple[str, str, str, str]]:
    """(pair of authors, split, one version, the other)"""
    for path in sorted((resource("data") / "twins").glob("*.txt")):
        for number, block in enumerate(path.read_text(encoding="utf-8").strip().split("\n\n")):
            for a, _, b in (line.partition(" ||| ") for line in block.splitlines()):
                yield f"{path.stem}{number}", "valid" if path.stem == "valid" else "train", a, b


def load_twins() -> pd.DataFrame:
    """A table like the course's corpus. In place of a neutral paraphrase, a text has its other author's version."""
    rows = []
    for pair, split, *versions in twin_lines():
        a, b = (hide_spans(text)[0] for text in versions)
        rows += [(f"{pair}a", split, a, b), (f"{pair}b", split, b, a)]
    return pd.DataFrame(rows, columns=["author", "split", "text", "neutral"]).assign(collection="twins")
