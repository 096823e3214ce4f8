"""Supervised fine-tuning of the paraphraser (text to neutral) and the transfer model (neutral to text).

Departs from the paper: several rows share one set of exemplars, which is then encoded once.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from torch import Tensor, nn

from astrapop_lib.config import Settings, SftSettings
from astrapop_lib.policy.logprobs import score_completions
from astrapop_lib.policy.models import load_policy, save_adapter, with_new_adapter
from astrapop_lib.policy.prompts import Example, Prompter
from astrapop_lib.run import Run, stage
from astrapop_lib.tasks import supervised_rows
from astrapop_lib.teacher.paraphrases import collect_paraphrases, load_paraphrases
from astrapop_lib.training.fit import Stats, batched, fit, mean_loss, save_history

MakeExamples = Callable[[Prompter, pd.DataFrame, Settings, int], list[Example]]


def sft_loss(model: nn.Module, examples: Sequence[Example]) -> tuple[Tensor, Stats]:
    """The negative log-likelihood per completion token. Prompt tokens are read but never scored."""
    scored = score_completions(model, examples)
    return -scored.logprobs.sum() / scored.mask.sum(), {}


def paraphraser_examples(prompter: Prompter, rows: pd.DataFrame, settings: Settings, count: int) -> list[Example]:
    """[SRC]original[/SRC] -> neutral"""
    rows = rows.sample(frac=1, random_state=settings.seed).head(count)
    pairs = zip(rows["text"], rows["neutral"], strict=True)
    return [Example(prompter.prompt(text), prompter.completion(neutral)) for text, neutral in pairs]


def transfer_examples(prompter: Prompter, rows: pd.DataFrame, settings: Settings, count: int) -> list[Example]:
    """[REF]exemplar[/REF] ... [SRC]neutral[/SRC] -> original"""
    chosen = supervised_rows(rows, settings.policy.exemplars, settings.sft.per_target, settings.seed)[:count]
    return [Example(prompter.prompt(neutral, shown), prompter.completion(text)) for neutral, shown, text in chosen]


def _fine_tune(label: str, run: Run, out: Path, settings: SftSettings, make: MakeExamples) -> None:
    policy = with_new_adapter(load_policy(run.settings), run.settings.lora)
    train, valid = (
        batched(make(policy.prompter, load_paraphrases(run, split), run.settings, count), settings.batch)
        for split, count in [("train", settings.rows), ("valid", settings.valid_rows)]
    )
    model = policy.model
    history = fit(label, model, sft_loss, train, lambda: mean_loss(model, sft_loss, valid), settings, run.settings.seed)
    save_adapter(policy, out)
    save_history(history, out)


@stage("paraphraser", settings=["policy", "lora", "paraphraser"], needs=[collect_paraphrases], parallel=True)
def train_paraphraser(run: Run, out: Path) -> None:
    _fine_tune("paraphraser", run, out, run.settings.paraphraser, paraphraser_examples)


@stage("sft", settings=["policy", "lora", "sft"], needs=[collect_paraphrases], parallel=True)
def train_sft(run: Run, out: Path) -> None:
    _fine_tune("sft", run, out, run.settings.sft, transfer_examples)
