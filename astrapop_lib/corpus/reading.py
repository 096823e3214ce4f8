"""A user's corpus as a list of texts, with an account of all that was left out."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from astrapop_lib.corpus.fields import columns_of
from astrapop_lib.corpus.published import with_authors
from astrapop_lib.corpus.sources import read_records
from astrapop_lib.errors import UserError

MAX_CHARACTERS = 10_000_000  # in one text
MAX_TEXTS = 5_000_000


class Text(NamedTuple):
    author: str
    text: str
    neutral: str = ""
    split: str = ""


@dataclass
class Corpus:
    name: str
    texts: list[Text] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # by reason

    def by_author(self) -> dict[str, list[str]]:
        authors: dict[str, list[str]] = {}
        for row in self.texts:
            authors.setdefault(row.author, []).append(row.text)
        return authors


def _cell(value: Any, where: str) -> str:
    """Nothing is interpreted: `NA` and `007` stay as they are."""
    if isinstance(value, list | dict | bytes):
        raise UserError(f"{where} has a {type(value).__name__} where there should be text.")
    text = "" if value is None or value != value else str(value)
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{where} has a text of {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def _fault(row: Text) -> str:
    if not (row.author and row.text):
        return "it has no author" if row.text else "it has no text" if row.author else "the row is empty"
    return "it has half of a character" if re.search("[\ud800-\udfff]", "".join(row)) else ""


def read_corpus(path: Path) -> Corpus:
    """Names that differ only in case, spacing or Unicode form are one author, under the first spelling."""
    corpus, spellings = Corpus(path.resolve().name if path.is_dir() else path.stem), dict[str, str]()
    for where, record in with_authors(read_records(path, corpus.skipped)):
        cells = {role: record[column] for role, column in columns_of(tuple(record), str(path)).items()}
        author, neutral, split = (_cell(cells.get(role), where) for role in ("author", "neutral", "split"))
        author = " ".join(author.split())
        author = spellings.setdefault(unicodedata.normalize("NFKC", author).casefold(), author)
        several = isinstance(cells.get("text"), list)
        for text in cells["text"] if several else [cells.get("text")]:
            row = Text(author, _cell(text, where), "" if several else neutral, split.lower())
            if fault := _fault(row):
                corpus.skipped[fault] += 1
            else:
                corpus.texts.append(row)
        if len(corpus.texts) > MAX_TEXTS:
            raise UserError(f"{path} has more than {MAX_TEXTS:,} texts, which is the limit. Give a sample of it.")
    if not corpus.texts:
        raise UserError(
            f"{path} holds no text with an author. "
            "A table needs the fields author and text, and a folder needs .txt or .md files."
        )
    return corpus
