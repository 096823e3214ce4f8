"""The individual task: which texts meet which authors, in supervised training, in policy training and in tests."""

import itertools
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from astrapop_lib.corpus.course import texts_by_author
from astrapop_lib.corpus.requests import Request, Texts
from astrapop_lib.errors import UserError

AUTHOR_TEXTS = 16  # how many of an author's texts stand for their style in the reward


@dataclass(frozen=True)
class Job:
    """A pair of authors: rewrite `src_texts` in the style of `tgt_texts`, of which the model sees `exemplars`."""

    test_set: str
    source: str
    target: str
    src_texts: Texts
    tgt_texts: Texts
    exemplars: Texts


def _some(texts: list[str], count: int, rng: random.Random) -> Texts:
    return tuple(rng.sample(texts, min(count, len(texts))))


def _collections(rows: pd.DataFrame) -> Iterator[tuple[str, dict[str, list[str]]]]:
    for name, group in rows.groupby("collection"):
        if group["author"].nunique() < 2:
            raise UserError(f"Style transfer needs two authors in each split, and {name} has one.")
        yield str(name), texts_by_author(group)


def supervised_rows(rows: pd.DataFrame, exemplars: int, per_target: int, seed: int) -> list[tuple[str, Texts, str]]:
    """(neutral, exemplars, original). Neighbouring rows share exemplars, which never include their own texts."""
    rng, groups = random.Random(seed), []
    for _, author in rows.groupby("author"):
        pairs = list(zip(author["neutral"], author["text"], strict=True))
        size = max(min(per_target, len(pairs) // 2), 1)
        for start in range(0, len(pairs), size):
            group = pairs[start : start + size]
            held = {text for _, text in group}
            shown = _some([text for _, text in pairs if text not in held], exemplars, rng)
            groups.append([(neutral, shown, text) for neutral, text in group])
    rng.shuffle(groups)
    return [row for group in groups for row in group]


def policy_requests(rows: pd.DataFrame, count: int, exemplars: int, per_target: int, seed: int) -> list[Request]:
    """Texts sent to another author of their collection. Each `per_target` neighbours share a target.

    Collections get equal shares, so that the larger one does not decide what is learnt.
    """
    rng, groups = random.Random(seed), list[list[Request]]()
    for name, authors in _collections(rows):
        known = {author: tuple(texts[:AUTHOR_TEXTS]) for author, texts in authors.items()}
        pool = rows[rows["collection"] == name].sample(frac=1, random_state=seed)
        sources = itertools.cycle(zip(pool["author"], pool["text"], pool["neutral"], strict=True))
        targets = itertools.cycle(rng.sample(list(authors), len(authors)))
        for target in itertools.islice(targets, -(-count // (rows["collection"].nunique() * per_target))):
            shown = _some(list(known[target]), exemplars, rng)
            others = itertools.islice((row for row in sources if row[0] != target), per_target)
            groups.append([Request(text, neutral, shown, known[by], known[target]) for by, text, neutral in others])
    rng.shuffle(groups)
    return [request for group in groups for request in group][:count]


def requests_toward(
    targets: Mapping[str, list[str]], sources: pd.DataFrame, count: int, exemplars: int, per_target: int, seed: int
) -> list[Request]:
    """The first texts of `sources`, sent to each of the `targets` in turn."""
    rng, known, requests = random.Random(seed), texts_by_author(sources), list[Request]()
    rows = list(zip(sources["author"], sources["text"], strict=True))[:count]
    for start, texts in zip(range(0, len(rows), per_target), itertools.cycle(targets.values()), strict=False):
        shown, target = _some(texts, exemplars, rng), _some(texts, AUTHOR_TEXTS, rng)
        group = rows[start : start + per_target]
        requests += [Request(text, text, shown, tuple(known[by][:AUTHOR_TEXTS]), target) for by, text in group]
    return requests


def evaluation_jobs(rows: pd.DataFrame, count: int, texts: int, exemplars: int, seed: int) -> list[Job]:
    """Up to `count` distinct pairs per collection, with every author a target about equally often.

    A collection with few texts gets fewer pairs, since further ones would rewrite the same texts again.
    """
    rng, jobs = random.Random(seed), []
    for name, authors in _collections(rows):
        names = rng.sample(list(authors), len(authors))
        pairs = ((names[i - shift], names[i]) for shift in range(1, len(names)) for i in range(len(names)))
        enough = max(len(names), sum(map(len, authors.values())) // texts)
        for source, target in itertools.islice(pairs, min(count, enough)):
            wanted = _some(authors[target], texts, rng)
            jobs.append(Job(name, source, target, _some(authors[source], texts, rng), wanted, wanted[:exemplars]))
    return jobs
