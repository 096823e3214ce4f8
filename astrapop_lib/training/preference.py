"""What DPO and CPO share: scoring both sides of a batch of pairs, and training on the pairs with a given loss."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from astrapop_lib.config import PreferenceSettings
from astrapop_lib.policy.logprobs import score_completions
from astrapop_lib.policy.models import save_adapter
from astrapop_lib.run import Run
from astrapop_lib.training.fit import Stats, batched, fit, mean_loss, save_history
from astrapop_lib.training.pairs import Pair, encode_pairs, pair_table
from astrapop_lib.training.rollouts import load_reward, make_monitor, start_from_sft


def pair_logprobs(model: Any, pairs: Sequence[Pair]) -> tuple[Tensor, Tensor]:
    """L(chosen) and L(rejected): each completion's summed log-probability. Their prompt is encoded once."""
    examples = [pair.chosen for pair in pairs] + [pair.rejected for pair in pairs]
    chosen, rejected = score_completions(model, examples).logprobs.sum(1).chunk(2)
    return chosen, rejected


def pair_stats(chosen: Tensor, rejected: Tensor) -> Stats:
    accuracy = (chosen > rejected).float().mean()
    return {"chosen": chosen.mean().item(), "rejected": rejected.mean().item(), "accuracy": accuracy.item()}


def train_on_pairs(
    label: str, run: Run, out: Path, batch_loss: Callable[..., tuple[Tensor, Stats]], settings: PreferenceSettings
) -> None:
    policy, loss = start_from_sft(run), partial(batch_loss, beta=settings.beta)
    monitor = make_monitor(run, policy, load_reward(run))
    train, valid = (
        batched(encode_pairs(pair_table(run, s), policy.prompter), settings.batch) for s in ("train", "valid")
    )

    def validate() -> Stats:
        return mean_loss(policy.model, loss, valid) | monitor()

    save_history(fit(label, policy.model, loss, train, validate, settings, run.settings.seed), out)
    save_adapter(policy, out)
