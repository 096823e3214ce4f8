"""Train the author encoder by contrast, and measure it on authors that it has not seen.

Departs from LUAR: the reward compares one text with a set of texts, so episodes come in both sizes.
"""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from astrapop_lib.config import EncoderSettings, TrainSettings
from astrapop_lib.corpus.course import load_corpus, prepare_corpus, texts_by_author
from astrapop_lib.corpus.tables import write_csv
from astrapop_lib.corpus.twins import load_twins
from astrapop_lib.errors import UserError
from astrapop_lib.run import Run, stage
from astrapop_lib.scorers.authors import AuthorEncoder, Embed, identify, load_embedder
from astrapop_lib.training.fit import Stats, fit, mean_loss, save_history


def contrastive_loss(vectors: Tensor, authors: Tensor, temperature: float) -> Tensor:
    """Supervised contrastive loss: among all other episodes, each should pick those of its own author."""
    itself = torch.eye(len(vectors), dtype=torch.bool, device=vectors.device)
    logprobs = (vectors @ vectors.T / temperature).masked_fill(itself, -torch.inf).log_softmax(1)
    same_author = (authors[:, None] == authors) & ~itself
    return -logprobs[same_author].mean()


Group = list[list[str]]  # authors of one collection, with equally many texts each


def _group_loss(encoder: Any, texts: Tensor, temperature: float) -> Tensor:
    """`texts` is (authors, texts, width). Half of an author's form one episode; each of the others is one alone."""
    together, alone = texts.chunk(2, dim=1)
    episodes = torch.cat([encoder(together), encoder(alone.flatten(0, 1)[:, None])])
    authors = torch.arange(len(texts), device=texts.device)
    return contrastive_loss(episodes, torch.cat([authors, authors.repeat_interleave(alone.shape[1])]), temperature)


def _batch_loss(encoder: Any, batch: Sequence[Group], temperature: float) -> tuple[Tensor, Stats]:
    """Authors are contrasted within their collection: telling a president from a forum voice would teach nothing.

    All collections are encoded together, so that the batch norm sees the same mixture in training as afterwards.
    """
    vectors = encoder.encode_texts([text for group in batch for texts in group for text in texts])
    parts = zip(batch, vectors.split([sum(map(len, group)) for group in batch]), strict=True)
    losses = [_group_loss(encoder, part.unflatten(0, (len(group), -1)), temperature) for group, part in parts]
    return torch.stack(losses).mean(), {}


def _batches(rows: pd.DataFrame, count: int, settings: EncoderSettings, seed: int) -> list[list[Group]]:
    rng = random.Random(seed)

    def draw(everyone: Group) -> Group:
        authors = rng.sample(everyone, min(settings.authors, len(everyone)))
        size = min(settings.episode, min(map(len, authors)) // 2)
        return [rng.sample(texts, 2 * size) for texts in authors]

    collections = [list(texts_by_author(group).values()) for _, group in rows.groupby("collection")]
    return [[draw(authors) for authors in collections] for _ in range(count)]


def held_out_recall(embed: Embed, rows: pd.DataFrame, query: int = 1) -> pd.DataFrame:
    """Each author's recall among the authors of their collection, beside chance."""
    tables = []
    for name, group in rows.groupby("collection"):
        recall = identify(embed, texts_by_author(group), query).rename_axis("author").reset_index(name="recall")
        tables.append(recall.assign(collection=name, chance=1 / len(recall)))
    return pd.concat(tables, ignore_index=True)


def require_better_than_chance(recall: pd.DataFrame, min_lift: float) -> None:
    """Optimising a reward that knows nothing raises no error by itself. An encoder that gives every text
    to the same few authors can have a fair mean, so each author is held against chance too."""
    for name, group in recall.groupby("collection"):
        accuracy, chance = group["recall"].mean(), group["chance"].iloc[0]
        missed = int((group["recall"] < chance / 2).sum())
        if min_lift and (accuracy < min_lift * chance or missed > len(group) / 2):
            raise UserError(
                f"The author encoder recognises unseen {name} {accuracy:.0%} of the time, where chance is "
                f"{chance:.0%}, and is far below chance on {missed} of {len(group)}. "
                "That is too weak to train a policy against: raise encoder.steps."
            )


@stage("encoder", settings=["encoder"], needs=[prepare_corpus])
def train_encoder(run: Run, out: Path) -> None:
    settings, seed, corpus = run.settings.encoder, run.settings.seed, load_corpus(run)
    train, valid = (corpus[corpus["split"] == split] for split in ("train", "valid"))
    if not settings.published:
        encoder = AuthorEncoder(settings, run.settings.precision)
        loss = partial(_batch_loss, temperature=settings.temperature)
        validate = partial(mean_loss, encoder, loss, _batches(valid, 4, settings, seed))
        schedule = TrainSettings(rate=settings.rate, warmup=0.1)
        more = [load_twins().query("split == 'train'")] if settings.twins else []
        batches = _batches(pd.concat([train, *more]), settings.steps, settings, seed)
        save_history(fit("encoder", encoder, loss, batches, validate, schedule, seed), out)
        encoder.save(out)
    write_csv(held_out_recall(load_embedder(settings, run.settings.precision, out), valid), out / "recall.csv")


def load_encoder(run: Run) -> Embed:
    return load_embedder(run.settings.encoder, run.settings.precision, train_encoder.output(run))
