"""Cut a user's texts into passages, and deal those into training, validation and test."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from astrapop_lib.corpus.documents import Document
from astrapop_lib.corpus.reading import Corpus, Text
from astrapop_lib.corpus.words import words
from astrapop_lib.errors import UserError

SPLITS = ("train", "valid", "test")
PASSAGE_BYTES = 240  # a token has at least one byte, so a passage fits a prompt in any script
MANY_AUTHORS, FEW_PASSAGES = 20, 8  # a large corpus has that many authors, with that many passages each
ENOUGH_PASSAGES, ENOUGH_DOCUMENTS = 30, 3  # for an author of a small one
HELD_OUT = 0.15  # share for validation, and again for the test

Documents = list[list[Text]]


@dataclass(frozen=True)
class Split:
    name: str
    rows: list[Text]
    seen_authors: bool  # split by document, so that the test's authors are also trained on
    how: str
    skipped: Counter[str]


def _fits(text: str) -> bool:
    return len(text.encode()) <= PASSAGE_BYTES


def _passages(row: Text, skipped: Counter[str]) -> Iterator[Text]:
    """Whole sentences where they fit. A text that is cut loses its paraphrase."""
    if row.neutral and len(f"{row.text}{row.neutral}".encode()) <= 2 * PASSAGE_BYTES:
        yield row
        return
    segments = [s for s in Document(row.text, _fits).segments if any(map(str.isalpha, s))]
    skipped["it has no prose, only code, links, quotes or signs"] += not segments
    for segment in segments:
        if _fits(segment):
            yield Text(row.author, segment, "", row.split)
        else:
            skipped[f"a passage has no space in {PASSAGE_BYTES} bytes"] += 1


def _distinct_documents(corpus: Corpus, skipped: Counter[str]) -> dict[str, Documents]:
    """Of passages with the same words only the first is kept, so that none can turn up in two splits."""
    authors, seen = defaultdict[str, Documents](list), set[str]()
    for row in corpus.texts:
        document = []
        for passage in _passages(row, skipped):
            if (key := " ".join(words(passage.text))) in seen:
                skipped["a passage repeats an earlier one"] += 1
            else:
                seen.add(key)
                document.append(passage)
        if document:
            authors[row.author].append(document)
    return authors


def _deal(count: int, rng: random.Random) -> list[str]:
    held = max(round(HELD_OUT * count), 1)
    return rng.sample(["valid", "test"] * held + ["train"] * (count - 2 * held), count)


def _given_splits(authors: dict[str, Documents]) -> list[str]:
    """The corpus's own split of each author, if it has one for all, with at least two authors in each."""
    found = [{document[0].split for document in documents} for documents in authors.values()]
    given = [{"validation": "valid", "dev": "valid"}.get(split, split) for splits in found for split in splits]
    counts = Counter(given)
    return given if len(given) == len(found) and set(counts) == set(SPLITS) and min(counts.values()) > 1 else []


def _by_document(documents: Documents, rng: random.Random) -> Iterator[Text]:
    """The held-out splits take documents, the longest excepted, until each has its share of the passages."""
    longest, wanted = max(documents, key=len), dict.fromkeys(SPLITS[1:], HELD_OUT * sum(map(len, documents)))
    for document in rng.sample(documents, len(documents)):
        neediest = max(wanted, key=wanted.__getitem__)
        split = neediest if wanted[neediest] > 0 and document is not longest else "train"
        wanted[neediest] -= len(document) * (split != "train")
        yield from (row._replace(split=split) for row in document)


def split_corpus(corpus: Corpus, seed: int, by_document: bool = False) -> Split:
    """A large corpus is split by author, unless `by_document`. One that is too small for either way is refused."""
    skipped, rng = Counter(corpus.skipped), random.Random(seed)
    authors = _distinct_documents(corpus, skipped)
    sizes = {author: sum(map(len, documents)) for author, documents in authors.items()}
    kept = {author: documents for author, documents in authors.items() if sizes[author] >= FEW_PASSAGES}
    if small := by_document or len(kept) < MANY_AUTHORS:
        kept = {a: d for a, d in kept.items() if sizes[a] >= ENOUGH_PASSAGES and len(d) >= ENOUGH_DOCUMENTS}
        needed, how = f"{ENOUGH_PASSAGES} passages in {ENOUGH_DOCUMENTS} texts", "by document (seen authors)"
        rows = [row for documents in kept.values() for row in _by_document(documents, rng)]
    else:
        given = _given_splits(kept)
        needed, how = f"{FEW_PASSAGES} passages", "by author, as the corpus says" if given else "by author, at random"
        splits = zip(kept.values(), given or _deal(len(kept), rng), strict=True)
        rows = [row._replace(split=split) for documents, split in splits for document in documents for row in document]
    if not rows:
        raise UserError(
            f"{corpus.name} is too small to train on: its largest author has {max(sizes.values(), default=0)} distinct "
            f"passages. It needs one author with {needed} (rows or files), or {MANY_AUTHORS} authors with "
            f"{FEW_PASSAGES} passages each. `astrapop rewrite --like` needs no training."
        )
    skipped[f"a passage's author has fewer than {needed}"] += sum(sizes.values()) - len(rows)
    return Split(corpus.name, rows, small, how, skipped)
