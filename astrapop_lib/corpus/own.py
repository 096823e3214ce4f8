"""A user's corpus as a table like the course's."""

from pathlib import Path

import pandas as pd

from astrapop_lib.config import Settings
from astrapop_lib.corpus.account import describe_split
from astrapop_lib.corpus.reading import Text, read_corpus
from astrapop_lib.corpus.splits import FEW_PASSAGES, Split, split_corpus
from astrapop_lib.progress import say

SHARES = {"train": 0.8, "valid": 0.1, "test": 0.1}  # of `corpus.passages`


def load_split(settings: Settings, by_document: bool = False) -> Split:
    return split_corpus(read_corpus(Path(settings.corpus.path)), settings.seed, by_document)


def _sample(rows: pd.DataFrame, most: float) -> pd.DataFrame:
    """As many authors as can have a fair number of passages, and an even share of each."""
    if len(rows) <= most:
        return rows
    authors = rows["author"].unique()[: max(int(most) // (4 * FEW_PASSAGES), 2)]
    rows = rows[rows["author"].isin(authors)]
    return rows.loc[rows.groupby("author").cumcount().sort_values(kind="stable").index[: int(most)]]


def as_table(split: Split, settings: Settings) -> pd.DataFrame:
    """The passages in random order. Only a sample is kept of more than the profile can train on."""
    rows = pd.DataFrame(split.rows, columns=Text._fields).sample(frac=1, random_state=settings.seed)
    rows = pd.concat(_sample(rows[rows["split"] == n], share * settings.corpus.passages) for n, share in SHARES.items())
    say("\n".join(describe_split(split)))
    if len(rows) < len(split.rows):
        say(f"Using a sample of {len(rows):,} passages. Raise corpus.passages for more.")
    return rows.assign(collection=f"{split.name} (seen authors)" if split.seen_authors else split.name)
