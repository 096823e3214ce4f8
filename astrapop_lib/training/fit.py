"""Minimise a loss with transformers' Trainer. SFT, DPO, CPO and the author encoder differ only in that loss."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import torch
from torch import Tensor, nn
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from astrapop_lib import hardware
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


class _Trainer(Trainer):
    """Each item of the data set is a whole batch, which goes to `loss` untouched."""

    loss: Loss[Any]
    history: list[dict[str, Any]]

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        value, stats = self.loss(model, inputs["rows"])
        self.history.append({"split": "train", "step": self.state.global_step, "loss": value.item(), **stats})
        return value


class _EachStep(TrainerCallback):
    def __init__(self, function: Callable[[int], None]) -> None:
        self.function = function

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.function(state.global_step)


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
    steps = -(-len(batches) // settings.accumulate) * settings.epochs
    checks, history = check_steps(steps, settings.checks * settings.epochs), list[dict[str, Any]]()
    lowest, best = float("inf"), list[Tensor]()

    def after(step: int) -> None:
        nonlocal lowest, best
        if step in checks:
            model.eval()
            history.append({"split": "valid", "step": step, **validate()})
            if settings.keep == "best" and step and history[-1]["loss"] < lowest:
                lowest, best = history[-1]["loss"], [w.detach().clone() for w in trained_parameters(model)]
        bar.update(step - bar.n)

    with tempfile.TemporaryDirectory() as unused, progress(label, steps) as bar:
        arguments = TrainingArguments(
            output_dir=unused, seed=seed, use_cpu=hardware.device().type == "cpu",
            learning_rate=settings.rate, warmup_steps=settings.warmup, optim=settings.optimizer,
            num_train_epochs=settings.epochs, per_device_train_batch_size=1,
            gradient_accumulation_steps=settings.accumulate, remove_unused_columns=False,
            save_strategy="no", logging_strategy="no", report_to="none", disable_tqdm=True, dataloader_pin_memory=False,
        )  # fmt: skip
        arguments._n_gpu = min(arguments.n_gpu, 1)  # with several cards in sight, Trainer would split the packs
        trainer = _Trainer(model, arguments, lambda items: {"rows": items[0]}, batches, callbacks=[_EachStep(after)])
        trainer.loss, trainer.history, trainer.model_accepts_loss_kwargs = loss, history, False
        trainer.remove_callback(PrinterCallback)
        after(0)
        trainer.train()
    for weight, kept in zip(trained_parameters(model), best, strict=False):
        weight.data.copy_(kept)
    model.eval()
    return pd.DataFrame(history)


def save_history(history: pd.DataFrame, folder: Path) -> None:
    history.to_csv(folder / "history.csv", index=False)


def load_history(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "history.csv")
