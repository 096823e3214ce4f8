"""Group relative policy optimisation (Shao et al., 2024), by TRL's trainer on our sampler and log-probabilities."""

import os
import tempfile
from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from astrapop_lib import hardware
from astrapop_lib.config import OnlineSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.policy.logprobs import score_completions
from astrapop_lib.policy.models import Policy
from astrapop_lib.policy.prompts import Example
from astrapop_lib.policy.sampling import sample
from astrapop_lib.training.rollouts import Reward


def optimise_grpo(
    policy: Policy, requests: Sequence[Request], reward: Reward, settings: OnlineSettings, seed: int
) -> pd.DataFrame:
    """Each output is pushed up or down by how far its reward lies from the mean of its prompt's outputs."""
    os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"  # `rollout_func` announces itself
    from datasets import Dataset  # these are slow to import, and only this function needs them
    from transformers import PrinterCallback
    from trl import GRPOConfig, GRPOTrainer

    prompts = [policy.prompter.prompt(r.neutral, r.exemplars, r.edits) for r in requests]
    by_ids = {prompt.ids: prompt for prompt in prompts}

    def roll_out(numbers: list[str], trainer: Any) -> dict[str, Any]:
        asked = [prompts[int(number)] for number in numbers]
        outputs = sample(policy, asked, settings.temperature, [seed, trainer.state.global_step])
        ids = {"prompt_ids": [list(p.ids) for p in asked], "completion_ids": [list(o.ids) for o in outputs]}
        return ids | {"logprobs": None}

    def score(prompts: list[str], completions: list[str], **_: Any) -> list[float]:
        return list(reward([requests[int(number)] for number in prompts], [text.strip() for text in completions]))

    class Trainer(GRPOTrainer):  # type: ignore[misc]
        def _get_per_token_logps_and_entropies(
            self, model: Any, ids: Tensor, mask: Tensor, kept: int, *_: Any, **__: Any
        ) -> tuple[Tensor, Tensor, None]:
            """TRL pads every row and repeats its prompt. Undo that, so that equal prompts are encoded once."""
            examples = [
                Example(by_ids[tuple(row[:-kept][real[:-kept]].tolist())], tuple(row[-kept:][real[-kept:]].tolist()))
                for row, real in zip(ids, mask.bool(), strict=True)
            ]
            logprobs = score_completions(model, examples, settings.temperature).logprobs
            logprobs = F.pad(logprobs, (0, kept - logprobs.shape[1]))
            return logprobs, torch.full_like(logprobs, torch.nan), None  # TRL would only log the entropies

    with tempfile.TemporaryDirectory() as scratch:
        config = GRPOConfig(
            scratch, learning_rate=settings.rate, num_train_epochs=1, seed=seed, shuffle_dataset=False,
            num_generations=settings.samples, temperature=settings.temperature,
            per_device_train_batch_size=settings.batch * settings.samples, use_cpu=hardware.device().type == "cpu",
            bf16=False, activation_checkpointing=False,
            logging_steps=1, save_strategy="no", report_to="none", disable_tqdm=True,
        )  # fmt: skip
        rows = Dataset.from_dict({"prompt": list(map(str, range(len(requests))))})
        trainer = Trainer(
            policy.model, score, config, rows, processing_class=policy.prompter.tokenizer, rollout_func=roll_out
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return pd.DataFrame(trainer.state.log_history[:-1])[["step", "loss", "reward"]]
