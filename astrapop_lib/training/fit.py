"""Minimise a loss. SFT, DPO, CPO and the author encoder differ only in that loss."""

import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import torch
from torch import Tensor, nn
from transformers import get_linear_schedule_with_warmup

from astrapop_lib import parallel
from astrapop_lib.checkpoints import resumable
from astrapop_lib.config import TrainSettings
from astrapop_lib.progress import progress

Row = TypeVar("Row")
Stats = dict[str, float]
Loss = Callable[[nn.Module, Sequence[Row]], tuple[Tensor, Stats]]


def batched(rows: Sequence[Row], size: int) -> list[list[Row]]:
    """Neighbours stay together, so rows that share exemplars are encoded together."""
    return [list(rows[start : start + size]) for start in range(0, len(rows), size)]


def check_steps(steps: int, checks: int) -> set[int]:
    """Evenly spread steps to validate after, from before the first to the last."""
    return {round(steps * i / checks) for i in range(checks + 1)}


def trained_parameters(model: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in model.parameters() if weight.requires_grad]


@torch.no_grad()
def mean_loss(model: nn.Module, loss: Loss[Row], batches: Sequence[Sequence[Row]]) -> Stats:
    results = [loss(model, batch) for batch in batches]
    table = pd.DataFrame([{"loss": value.item(), **stats} for value, stats in results])
    return {str(name): float(value) for name, value in table.mean().items()}


def apply_gradients(optimizer: torch.optim.Optimizer) -> None:
    """One update, from the gradient of all processes together, clipped to a norm of 1."""
    weights = optimizer.param_groups[0]["params"]
    parallel.sum_gradients(weights)
    nn.utils.clip_grad_norm_(weights, 1.0)
    optimizer.step()
    optimizer.zero_grad()


def _optimizer(weights: list[nn.Parameter], settings: TrainSettings) -> torch.optim.Optimizer:
    if settings.optimizer == "rmsprop":
        return torch.optim.RMSprop(weights, settings.rate)
    return torch.optim.AdamW(weights, settings.rate, weight_decay=0, fused=True)


def fit(
    label: str,
    model: nn.Module,
    loss: Loss[Row],
    batches: Sequence[Sequence[Row]],
    validate: Callable[[], Stats],
    settings: TrainSettings,
    seed: int,
) -> pd.DataFrame:
    """Train in place, with the batches in a new order each epoch. Returns a row per batch and per validation."""
    rng, weights = random.Random(seed), trained_parameters(model)
    epochs = [rng.sample(batches, len(batches)) for _ in range(settings.epochs)]
    updates = [update for epoch in epochs for update in batched(epoch, settings.accumulate)]
    warmup = math.ceil(settings.warmup * (len(updates) if settings.warmup < 1 else 1))
    optimizer, checks = _optimizer(weights, settings), check_steps(len(updates), settings.checks * settings.epochs)
    schedule = get_linear_schedule_with_warmup(optimizer, warmup, len(updates))
    best: dict[str, Any] = {"loss": math.inf, "weights": []}
    with progress(label, len(updates)) as bar:
        model.eval()
        history: list[dict[str, Any]] = [{"split": "valid", "step": 0, **validate()}]
        for step, update in resumable(updates, model, optimizer, schedule, history, best):
            model.train()
            for batch in update:
                value, stats = loss(model, batch)
                (value / len(update)).backward()
                history.append({"split": "train", "step": step, "loss": value.item(), **stats})
            apply_gradients(optimizer)
            schedule.step()
            if step + 1 in checks:
                model.eval()
                history.append({"split": "valid", "step": step + 1, **validate()})
                if settings.keep == "best" and history[-1]["loss"] < best["loss"]:
                    best.update(loss=history[-1]["loss"], weights=[weight.detach().clone() for weight in weights])
            bar.update(step + 1 - bar.n)
    for weight, kept in zip(weights, best["weights"], strict=False):
        weight.data.copy_(kept)
    return pd.DataFrame(history)


def save_history(history: pd.DataFrame, folder: Path) -> None:
    history.to_csv(folder / "history.csv", index=False)


def load_history(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "history.csv")
