"""Direct preference optimisation (Rafailov et al., 2023)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from astrapop_lib.run import Run, stage
from astrapop_lib.training.fit import Stats
from astrapop_lib.training.pairs import Pair, make_pairs
from astrapop_lib.training.preference import pair_logprobs, pair_stats, train_on_pairs
from astrapop_lib.training.rollouts import NEEDS, TRAINING_SETTINGS


def dpo_loss(chosen: Tensor, rejected: Tensor, ref_chosen: Tensor, ref_rejected: Tensor, beta: float) -> Tensor:
    """-log sigmoid(beta * margin), from summed log-probabilities shaped (pairs,)."""
    margin = (chosen - ref_chosen) - (rejected - ref_rejected)
    return -F.logsigmoid(beta * margin).mean()


def dpo_batch_loss(model: Any, pairs: Sequence[Pair], beta: float) -> tuple[Tensor, Stats]:
    """The reference is the same model with its adapter switched off."""
    with torch.no_grad(), model.disable_adapter():
        ref_chosen, ref_rejected = pair_logprobs(model, pairs)
    chosen, rejected = pair_logprobs(model, pairs)
    loss = dpo_loss(chosen, rejected, ref_chosen, ref_rejected, beta)
    return loss, pair_stats(chosen - ref_chosen, rejected - ref_rejected)


@stage("dpo", settings=[*TRAINING_SETTINGS, "dpo"], needs=[*NEEDS, make_pairs], parallel=True)
def train_dpo(run: Run, out: Path) -> None:
    train_on_pairs("dpo", run, out, dpo_batch_loss, run.settings.dpo)
