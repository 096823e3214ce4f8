"""Tell a user what was made of their corpus."""

from collections import Counter

from astrapop_lib.corpus.reading import Corpus
from astrapop_lib.corpus.splits import SPLITS, Split

LISTED = 10


def describe_skipped(skipped: Counter[str]) -> list[str]:
    return [f"Skipped {count:,}, because {reason}." for reason, count in skipped.most_common() if count]


def describe_corpus(corpus: Corpus) -> list[str]:
    counts = Counter(row.author for row in corpus.texts)
    lines = [f"{corpus.name}: {len(corpus.texts):,} texts by {len(counts):,} author{'s' * (len(counts) > 1)}."]
    lines += [f"{count:>9,}  {author}" for author, count in counts.most_common(LISTED)]
    return lines + [f"{'':>9}  and {len(counts) - LISTED:,} more"] * (len(counts) > LISTED)


def describe_split(split: Split) -> list[str]:
    passages, authors = (
        Counter(r.split for r in split.rows),
        Counter(s for _, s in {(r.author, r.split) for r in split.rows}),
    )
    lines = [f"{name:>9}  passages: {passages[name]:,}, authors: {authors[name]:,}" for name in SPLITS]
    return [f"Split {split.how}:", *lines, *describe_skipped(split.skipped)]
