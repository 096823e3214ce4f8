"""Layouts of published data: the paper's own files, which name no authors, and the ETS essays."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from astrapop_lib.corpus.fields import Record
from astrapop_lib.corpus.files import open_text, read_text
from astrapop_lib.errors import UserError

TELLING = 30  # characters; two people may well write the same shorter text


def _groups(where: str, row: dict[str, Any]) -> list[list[tuple[Any, Any]]]:
    """Lists of (paraphrase, original), each by one author."""
    try:
        if "refs" in row:
            return [[(row["src"], row["tgt"]), *((neutral, text) for neutral, text in row["refs"])]]
        return [[(None, text) for text in [] + row[side]] for side in ("src_texts", "tgt_texts")]
    except (KeyError, TypeError, ValueError):
        raise UserError(
            f"{where} needs src, tgt and pairs in refs, or else the lists src_texts and tgt_texts."
        ) from None


def _name_authors(groups: Sequence[Sequence[str]]) -> list[int]:
    """Groups that share a text, directly or through others, are one author's."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    authors, first = DisjointSet(range(len(groups))), dict[object, int]()
    for number, texts in enumerate(groups):
        for key in [frozenset(texts), *(text for text in texts if len(text) >= TELLING)]:
            authors.merge(number, first.setdefault(key, number))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(authors[number], len(numbers) + 1) for number in range(len(groups))]


def with_authors(records: Iterable[Record]) -> Iterator[Record]:
    """Turn the paper's rows into rows with an author and a text. Other rows pass as they are."""
    unnamed = []
    for where, row in records:
        if "refs" in row or "src_texts" in row:
            unnamed += [(where, row.get("split"), group) for group in _groups(where, row)]
        else:
            details = row.get("source_specific")
            yield where, row | {"native_lang": details.get("native_lang")} if isinstance(details, dict) else row
    authors, seen = _name_authors([[str(text) for _, text in g] for *_, g in unnamed]) if unnamed else [], set()
    for (where, split, group), author in zip(unnamed, authors, strict=True):
        for neutral, text in group:
            if (author, str(text)) not in seen:
                seen.add((author, str(text)))
                yield where, {"author": f"author {author}", "text": text, "neutral": neutral, "split": split}


def ets_folder(folder: Path) -> Path | None:
    places = (folder, folder / "text", folder / "data" / "text")
    return next((p for p in places if (p / "index.csv").is_file() and (p / "responses" / "original").is_dir()), None)


def read_ets(folder: Path) -> Iterator[Record]:
    """As in the paper, an essay's label is its writer's native language."""
    with open_text(folder / "index.csv") as file:
        index = [{str(name).strip().lower(): cell for name, cell in row.items()} for row in csv.DictReader(file)]
    for row in index:
        if not (row.get("filename") and row.get("language")):
            raise UserError(f"Every row of {folder / 'index.csv'} needs a Filename and a Language.")
        path = folder / "responses" / "original" / Path(row["filename"]).name
        yield str(path), {"author": row["language"], "text": read_text(path)}
