"""Load a language model, and add, merge and save its LoRA adapters."""

import functools
import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from peft import LoraConfig, get_peft_model, inject_adapter_in_model
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

from astrapop_lib import hardware
from astrapop_lib.config import LoraSettings, PolicySettings, SamplingSettings, Settings
from astrapop_lib.errors import UserError
from astrapop_lib.hub import fetching
from astrapop_lib.policy.attention import ATTENTION
from astrapop_lib.policy.kernels import speed_up
from astrapop_lib.policy.prompts import Prompter

ADAPTER_SCALE = 2  # alpha / rank, in `add_adapter`


@dataclass(frozen=True)
class Policy:
    model: Any  # a Hugging Face causal language model, with or without an adapter
    prompter: Prompter
    sampling: SamplingSettings


@functools.lru_cache(maxsize=2)
def load_prompter(settings: PolicySettings) -> Prompter:
    with fetching(settings.model):
        return Prompter(
            AutoTokenizer.from_pretrained(settings.model, trust_remote_code=False), settings.max_prompt_tokens
        )


def load_policy(settings: Settings, adapters: Sequence[Path] = ()) -> Policy:
    """The base model, frozen, with the given adapters made part of it."""
    dtype = hardware.dtype(settings.precision)
    if settings.policy.four_bit and not _import_bitsandbytes():
        raise UserError("policy.four_bit needs the bitsandbytes package: `pip install bitsandbytes`.")
    four_bit = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": dtype}
    with fetching(settings.policy.model):
        model: Any = AutoModelForCausalLM.from_pretrained(
            settings.policy.model,
            dtype=dtype,
            device_map=hardware.device(),
            quantization_config=BitsAndBytesConfig(**four_bit) if settings.policy.four_bit else None,
            trust_remote_code=False,
            use_kernels=False,  # they are remote code, and `train()` would put them in place of our layers
        )
    _check_attention(model, settings)
    model.set_attn_implementation(ATTENTION)
    _merge(model.requires_grad_(False).eval(), adapters)
    return Policy(speed_up(model), load_prompter(settings.policy), settings.sampling)


@functools.cache
def _import_bitsandbytes() -> bool:
    """Where it is installed, peft imports it, and that would download a CPU kernel and run it. We get there first."""
    if not importlib.util.find_spec("bitsandbytes"):
        return False
    with mock.patch("kernels.get_kernel", return_value=SimpleNamespace(gemm_4bit_forward=None)):
        importlib.import_module("bitsandbytes")
    return True


def _merge(model: Any, adapters: Sequence[Path]) -> None:
    """Add each B A to its layer's weight, in fp32 and with one rounding at the end.

    Policy optimisation moves a weight by less than bf16 can resolve, so adding the adapters in turn would lose it.
    Four bits would lose any adapter, so such a layer keeps B A beside its weight.
    """
    factors: dict[str, list[tuple[Tensor, Tensor]]] = {}
    for folder in adapters:
        config, weights = LoraConfig.from_pretrained(str(folder)), load_file(folder / "adapter_model.safetensors")
        for name in (key.removesuffix(".lora_A.weight") for key in weights if key.endswith(".lora_A.weight")):
            a, b = (weights[f"{name}.lora_{side}.weight"].float() for side in "AB")
            factors.setdefault(name.removeprefix("base_model.model."), []).append(
                (a, b.T * config.lora_alpha / config.r)
            )
    for name, pairs in factors.items():
        layer = model.get_submodule(name)
        a, b = (torch.cat(parts).to(model.device) for parts in zip(*pairs, strict=True))
        if hasattr(layer, "quant_state"):
            layer.register_forward_hook(functools.partial(_add_beside, a.to(model.dtype), b.to(model.dtype)))
        else:
            left, right = (b.T, a) if isinstance(layer, nn.Linear) else (a.T, b)  # GPT-2 stores its weights transposed
            layer.weight.data = layer.weight.float().addmm(left, right).to(model.dtype)


def _add_beside(a: Tensor, b: Tensor, layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output + inputs[0] @ a.T @ b


def _check_attention(model: Any, settings: Settings) -> None:
    """Packing and sampling assume plain causal attention, and would be silently wrong with anything else."""
    config = model.config
    window = getattr(config, "sliding_window", None) or float("inf")
    kinds = set(getattr(config, "layer_types", None) or []) - {"full_attention", "sliding_attention"}
    if (
        kinds
        or getattr(config, "attn_logit_softcapping", None)
        or not (model.is_backend_compatible() and model._supports_sdpa)
    ):
        raise UserError(f"{settings.policy.model} does not use plain attention in every layer, which astrapop needs.")
    if window < settings.policy.max_prompt_tokens + settings.sampling.max_new_tokens:
        raise UserError(
            f"{settings.policy.model} sees {window} tokens. Lower policy.max_prompt_tokens to leave room in that."
        )


def lora_config(settings: LoraSettings, skipped_blocks: int = 0) -> Any:
    """The backward pass ends at the lowest adapter, so leaving the lower blocks out saves time."""
    lower = "|".join(map(str, range(skipped_blocks)))
    return LoraConfig(
        r=settings.rank,
        lora_alpha=settings.alpha,
        lora_dropout=settings.dropout,
        target_modules=settings.modules,
        exclude_modules=rf".*\.({lower})\..*" if lower else None,
        task_type="CAUSAL_LM",
    )


def with_new_adapter(policy: Policy, settings: LoraSettings, skip: float = 0) -> Policy:
    """A trainable adapter that starts at zero: switching it off gives back the model as it is now."""
    for layer in policy.model.modules():
        if isinstance(layer, nn.Dropout):
            layer.p = 0  # the policy must score an output as it did when it sampled it
    _import_bitsandbytes()
    model = get_peft_model(policy.model, lora_config(settings, int(skip * policy.model.config.num_hidden_layers)))
    if settings.checkpointing:
        model.activation_checkpointing_enable({"use_reentrant": False})
        model.disable_input_require_grads()
    return replace(policy, model=speed_up(model).eval())


def add_adapter(model: Any, rank: int) -> None:
    """Freeze any model, and give each of its linear layers a trainable adapter."""
    _import_bitsandbytes()
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=ADAPTER_SCALE * rank, target_modules="all-linear"), model)


def save_adapter(policy: Policy, folder: Path) -> None:
    config = policy.model.peft_config["default"]
    config.target_modules = sorted(config.target_modules)  # a set's order would change the stage's fingerprint
    policy.model.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()  # an empty model card
