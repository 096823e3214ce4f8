"""Load a language model, and add, merge and save its LoRA adapters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from astrapop_lib import hardware
from astrapop_lib.config import LoraSettings, PolicySettings, SamplingSettings, Settings
from astrapop_lib.errors import UserError
from astrapop_lib.policy.kernels import ATTENTION, speed_up
from astrapop_lib.policy.prompts import Prompter


@dataclass(frozen=True)
class Policy:
    model: Any  # a Hugging Face causal language model, with or without an adapter
    prompter: Prompter
    sampling: SamplingSettings


def load_prompter(settings: PolicySettings) -> Prompter:
    return Prompter(AutoTokenizer.from_pretrained(settings.model, trust_remote_code=False), settings.max_prompt_tokens)


def load_policy(settings: Settings, adapters: Sequence[Path] = ()) -> Policy:
    """The base model with the first adapter merged into its weights, and a second one, if given, on top.

    The second stays apart because policy optimisation moves the weights by less than bf16 can resolve.
    """
    model: Any = AutoModelForCausalLM.from_pretrained(
        settings.policy.model,
        dtype=hardware.dtype(settings.precision),
        device_map=hardware.device(),
        trust_remote_code=False,
    )
    _check_attention(model, settings)
    model.set_attn_implementation(ATTENTION)
    if adapters:
        model = PeftModel.from_pretrained(model, adapters[0]).merge_and_unload()
    if len(adapters) > 1:
        model = PeftModel.from_pretrained(model, adapters[1])
    return Policy(speed_up(model).requires_grad_(False).eval(), load_prompter(settings.policy), settings.sampling)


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


def with_new_adapter(policy: Policy, settings: LoraSettings) -> Policy:
    """A trainable adapter that starts at zero: switching it off gives back the model as it is now."""
    config = LoraConfig(
        r=settings.rank,
        lora_alpha=settings.alpha,
        lora_dropout=settings.dropout,
        target_modules=settings.modules,
        task_type="CAUSAL_LM",
    )
    return replace(policy, model=speed_up(get_peft_model(policy.model, config)).eval())


def save_adapter(policy: Policy, folder: Path) -> None:
    config = policy.model.peft_config["default"]
    config.target_modules = sorted(config.target_modules)  # a set's order would change the stage's fingerprint
    policy.model.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()  # an empty model card
