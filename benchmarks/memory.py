"""`python -m benchmarks.memory`: the tensors that each GPU profile holds at its worst, counted without a GPU.

The library's own code runs on the meta device, where tensors have a size and no data. That leaves out the driver,
the reward model, and the allocator's waste.
"""

import weakref
from collections.abc import Callable
from typing import Any

import pandas as pd
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoModelForCausalLM

from astrapop_lib.config import Settings, load_settings
from astrapop_lib.policy.attention import ATTENTION
from astrapop_lib.policy.logprobs import score_completions
from astrapop_lib.policy.models import Policy, with_new_adapter
from astrapop_lib.policy.prompts import Example, Prompt
from astrapop_lib.training.fit import trained_parameters
from benchmarks.shapes import policy_config

GIB = 2**30


class PeakBytes(TorchDispatchMode):
    """Follows the storage that operations make, until it is freed."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.sizes: dict[int, int] = {}
        self.live = self.peak = 0
        for weight in model.parameters():
            self._add(weight.untyped_storage())

    def _add(self, storage: Any) -> None:
        if id(storage) not in self.sizes:
            self.sizes[id(storage)] = storage.nbytes()
            self.live += storage.nbytes()
            self.peak = max(self.peak, self.live)
            weakref.finalize(storage, self._free, id(storage))

    def _free(self, key: int) -> None:
        self.live -= self.sizes.pop(key)

    def __torch_dispatch__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and tensor.is_meta:
                self._add(tensor.untyped_storage())
        return result


def _longest(settings: Settings, prompts: int, per_target: int, outputs: int) -> list[Example]:
    source = settings.inference.segment_tokens
    shared, answer = settings.policy.max_prompt_tokens - source, (0,) * settings.sampling.max_new_tokens
    rows = [Prompt((row // per_target,) * shared, (row,) * source) for row in range(prompts)]
    return [Example(prompt, answer) for prompt in rows for _ in range(outputs)]


def peaks(profile: str, shape: str, checkpointing: bool) -> dict[str, float]:
    """GiB in one batch of the longest rows, with Adam's two moments."""
    settings, config = load_settings(profile, {"lora.checkpointing": checkpointing}), policy_config(shape)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16, attn_implementation=ATTENTION)
        model = with_new_adapter(Policy(model, None, settings.sampling), settings.lora).model.train()  # type: ignore[arg-type]
    ppo, moments = settings.ppo, 2 * sum(weight.nbytes for weight in trained_parameters(model))
    batches = {
        "sft": _longest(settings, settings.sft.batch, settings.sft.per_target, 1),
        "dpo, cpo": _longest(settings, max(settings.dpo.batch, settings.cpo.batch), settings.pairs.per_target, 2),
        "ppo": _longest(settings, -(-ppo.minibatch // ppo.samples), ppo.per_target, ppo.samples),
    }
    found = {}
    for stage, examples in batches.items():
        with PeakBytes(model) as counter:
            score_completions(model, examples).logprobs.sum().backward()
        model.zero_grad()
        found[stage] = (counter.peak + moments) / GIB
    # Sampling reads its own results, which the meta device cannot. It caches two bf16 vectors per token and block.
    tokens = settings.sampling.rows * sum(
        [settings.policy.max_prompt_tokens / min(ppo.per_target, settings.pairs.per_target),
         settings.inference.segment_tokens, settings.sampling.max_new_tokens]
    )  # fmt: skip
    cache = tokens * 4 * config.hidden_size * config.num_hidden_layers
    return found | {"sampling": (sum(weight.nbytes for weight in model.parameters()) + moments + cache) / GIB}


if __name__ == "__main__":
    rows = {
        (profile, checkpointing): peaks(profile, shape, checkpointing)
        for profile, shape in [("gpu", "smollm2-1.7b"), ("paper", "llama-2-7b")]
        for checkpointing in (True, False)
    }
    print(pd.DataFrame(rows).T.rename_axis(["profile", "checkpointing"]).round(1).to_string())
