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


def _batch_loss(encoder: Any, batch: Sequence[list[str]], temperature: float) -> tuple[Tensor, Stats]:
    """Half of each author's texts form one episode, and each of the others is an episode alone."""
    vectors = encoder.encode_texts([text for texts in batch for text in texts])
    together, alone = vectors.unflatten(0, (len(batch), -1)).chunk(2, dim=1)
    episodes = torch.cat([encoder(together), encoder(alone.flatten(0, 1)[:, None])])
    authors = torch.arange(len(batch), device=vectors.device)
    return contrastive_loss(episodes, torch.cat([authors, authors.repeat_interleave(alone.shape[1])]), temperature), {}


def _batches(rows: pd.DataFrame, count: int, settings: EncoderSettings, seed: int) -> list[list[list[str]]]:
    """A batch holds one collection: telling a president from a forum voice would teach nothing."""
    rng, batches = random.Random(seed), []
    collections = {name: list(texts_by_author(group).values()) for name, group in rows.groupby("collection")}
    for name in rows["collection"].sample(count, replace=True, random_state=seed):
        authors = rng.sample(collections[name], min(settings.authors, len(collections[name])))
        size = min(settings.episode, min(map(len, authors)) // 2)
        batches.append([rng.sample(texts, 2 * size) for texts in authors])
    return batches


def held_out_recall(embed: Embed, rows: pd.DataFrame, query: int = 1) -> pd.DataFrame:
    """Each author's recall among the authors of their collection, beside chance."""
    tables = []
    for name, group in rows.groupby("collection"):
        recall = identify(embed, texts_by_author(group), query).rename_axis("author").reset_index(name="recall")
        tables.append(recall.assign(collection=name, chance=1 / len(recall)))
    return pd.concat(tables, ignore_index=True)


def require_better_than_chance(recall: pd.DataFrame, min_lift: float) -> None:
    """Optimising a reward that knows nothing raises no error by itself. Checking the median author
    as well as the mean catches an encoder that gives every text to the same few authors."""
    for name, group in recall.groupby("collection"):
        accuracy, chance = min(group["recall"].mean(), group["recall"].median()), group["chance"].iloc[0]
        if accuracy < min_lift * chance:
            raise UserError(
                f"The author encoder recognises unseen {name} {accuracy:.0%} of the time, and chance is {chance:.0%}. "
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
        batches = _batches(train, settings.steps, settings, seed)
        save_history(fit("encoder", encoder, loss, batches, validate, schedule, seed), out)
        encoder.save(out)
    held_out_recall(load_embedder(settings, run.settings.precision, out), valid).to_csv(out / "recall.csv", index=False)


def load_encoder(run: Run) -> Embed:
    return load_embedder(run.settings.encoder, run.settings.precision, train_encoder.output(run))
