"""Contrastive preference optimisation (Xu et al., 2024)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from astrapop_lib.run import Run, stage
from astrapop_lib.training.fit import Stats
from astrapop_lib.training.pairs import Pair, make_pairs
from astrapop_lib.training.preference import pair_logprobs, pair_stats, train_on_pairs
from astrapop_lib.training.rollouts import NEEDS, TRAINING_SETTINGS


def cpo_loss(chosen: Tensor, rejected: Tensor, chosen_tokens: int, beta: float) -> Tensor:
    """A preference term with no reference, plus the SFT loss on the batch's chosen outputs."""
    preference = -F.logsigmoid(beta * (chosen - rejected)).mean()
    likelihood = -chosen.sum() / chosen_tokens
    return preference + likelihood


def cpo_batch_loss(model: Any, pairs: Sequence[Pair], beta: float) -> tuple[Tensor, Stats]:
    chosen, rejected = pair_logprobs(model, pairs)
    chosen_tokens = sum(len(pair.chosen.completion) for pair in pairs)
    return cpo_loss(chosen, rejected, chosen_tokens, beta), pair_stats(chosen, rejected)


@stage("cpo", settings=[*TRAINING_SETTINGS, "cpo"], needs=[*NEEDS, make_pairs], parallel=True)
def train_cpo(run: Run, out: Path) -> None:
    train_on_pairs("cpo", run, out, cpo_batch_loss, run.settings.cpo)
