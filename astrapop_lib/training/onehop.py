"""Teach the SFT model to rewrite in one hop: from any author's text, with no neutral paraphrase in between."""

import itertools
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd

from astrapop_lib.config import OneHopSettings
from astrapop_lib.corpus.restylings import Restyling, from_pairs, from_wordings
from astrapop_lib.corpus.twins import load_twins
from astrapop_lib.corpus.wordings import load_wordings
from astrapop_lib.corpus.words import edit_level
from astrapop_lib.policy.models import load_policy, save_adapter, with_new_adapter
from astrapop_lib.policy.prompts import Example, Prompter
from astrapop_lib.run import Run, stage
from astrapop_lib.scorers.facts import faults
from astrapop_lib.teacher.paraphrases import collect_paraphrases, load_paraphrases
from astrapop_lib.training.fit import batched, fit, mean_loss, save_history
from astrapop_lib.training.sft import sft_loss, train_sft

Item = TypeVar("Item")
TOLERATED = {"lost words", "invented words", "copied"}  # in written pairs, these are mostly good synonyms


def _endless(items: Sequence[Item], rng: random.Random) -> Iterator[Item]:
    """Every item comes once before any comes again."""
    while True:
        yield from rng.sample(items, len(items))


def _exemplar_count(settings: OneHopSettings, rng: random.Random) -> int:
    """Users bring any number of texts."""
    return settings.exemplars if rng.random() < 0.5 else rng.randint(1, settings.exemplars)


def _invented_groups(settings: OneHopSettings, rng: random.Random) -> Iterator[list[Restyling]]:
    shown, asked = (_endless(load_wordings(), rng) for _ in range(2))
    while True:
        own = list(itertools.islice(asked, settings.per_target))
        others = itertools.islice((w for w in shown if w not in own), _exemplar_count(settings, rng))
        yield from_wordings(list(others), own, rng)


def _paired_groups(rows: pd.DataFrame, settings: OneHopSettings, rng: random.Random) -> Iterator[list[Restyling]]:
    """An author's texts are dealt into groups, and each group takes its exemplars from the rest."""
    groups = []
    for _, author in rows.groupby("author"):
        pairs = list(zip(author["neutral"], author["text"], strict=True))
        groups += [(pairs, group) for group in batched(pairs, max(min(settings.per_target, len(pairs) // 2), 1))]
    for pairs, group in _endless(groups, rng):
        rest = [pair[1] for pair in pairs if pair not in group]
        yield from_pairs(rng.sample(rest, min(_exemplar_count(settings, rng), len(rest))), group, rng)


def restylings(corpus: pd.DataFrame, settings: OneHopSettings, seed: int) -> list[Restyling]:
    """A mixture of invented writers, twins, and the corpus's authors, whose paraphrases serve as sources."""
    rng = random.Random(seed)
    sources = {
        _invented_groups(settings, rng): settings.wordings,
        _paired_groups(load_twins().query("split == 'train'"), settings, rng): settings.twins,
    }
    for _, collection in corpus.groupby("collection"):
        sources[_paired_groups(collection, settings, rng)] = settings.corpus / corpus["collection"].nunique()
    rows: list[Restyling] = []
    while len(rows) < settings.rows:
        group = next(rng.choices(list(sources), list(sources.values()))[0])
        rows += [row for row in group if set(faults(row.source, row.target, row.exemplars)) <= TOLERATED]
    return rows[: settings.rows]


def onehop_example(prompter: Prompter, row: Restyling) -> Example:
    """[REF]exemplar[/REF] ... [SRC]source[/SRC][how much is edited] -> target"""
    prompt = prompter.prompt(row.source, row.exemplars, edit_level(row.source, row.target))
    return Example(prompt, prompter.completion(row.target))


@stage("onehop", settings=["policy", "lora", "onehop"], needs=[collect_paraphrases, train_sft], parallel=True)
def train_onehop(run: Run, out: Path) -> None:
    settings, seed = run.settings.onehop, run.settings.seed
    policy = with_new_adapter(load_policy(run.settings, [train_sft.output(run)]), run.settings.lora)
    held_out = _paired_groups(load_twins().query("split == 'valid'"), settings, random.Random(seed))
    train, valid = (
        batched([onehop_example(policy.prompter, row) for row in rows], settings.batch)
        for rows in (
            restylings(load_paraphrases(run, "train"), settings, seed),
            itertools.islice(itertools.chain.from_iterable(held_out), settings.valid_rows),
        )
    )
    model = policy.model
    save_history(fit("onehop", model, sft_loss, train, lambda: mean_loss(model, sft_loss, valid), settings, seed), out)
    save_adapter(policy, out)
