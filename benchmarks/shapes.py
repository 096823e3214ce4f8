"""Randomly initialised models of real models' shapes, so that a check of speed and memory needs no download."""

from pathlib import Path
from typing import Any

import torch
from tokenizers import ByteLevelBPETokenizer
from tokenizers.processors import TemplateProcessing
from transformers import AutoModel, AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast, RobertaConfig

from astrapop_lib import hardware
from astrapop_lib.corpus.course import load_presidents, load_voices

# Vocabulary, width, inner width, blocks, heads.
SHAPES = {
    "llama-2-7b": (32000, 4096, 11008, 32, 32),
    "smollm2-1.7b": (49152, 2048, 8192, 24, 32),
    "tiny": (2000, 32, 64, 2, 4),
}


def policy_config(shape: str) -> Any:
    vocabulary, width, inner, blocks, heads = SHAPES[shape]
    return LlamaConfig(
        vocab_size=vocabulary, hidden_size=width, intermediate_size=inner, num_hidden_layers=blocks,
        num_attention_heads=heads, num_key_value_heads=heads, max_position_embeddings=4096,
        bos_token_id=0, pad_token_id=1, eos_token_id=2,
    )  # fmt: skip


def _tokenizer(vocabulary: int) -> Any:
    tokenizer, texts = ByteLevelBPETokenizer(), [*load_presidents()["text"], *load_voices()["text"]]
    tokenizer.train_from_iterator(texts, vocabulary, 1, show_progress=False, special_tokens=["<s>", "<pad>", "</s>"])
    tokenizer.post_processor = TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer._tokenizer,
        bos_token="<s>",
        pad_token="<pad>",
        eos_token="</s>",
        model_max_length=512,
    )


def write_models(shape: str, folder: Path) -> dict[str, Any]:
    """Save a policy and a text encoder, and return the settings that make every stage use them."""
    policy, encoder = folder.resolve() / "policy", folder.resolve() / "encoder"
    if not (encoder / "tokenizer.json").is_file():
        torch.manual_seed(0)
        vocabulary, width = SHAPES[shape][:2]
        with hardware.device():
            AutoModelForCausalLM.from_config(policy_config(shape), dtype=torch.bfloat16).save_pretrained(policy)
        small = {"hidden_size": 48, "intermediate_size": 96} if width < 768 else {}
        config = RobertaConfig(vocab_size=vocabulary, max_position_embeddings=514, **small)
        AutoModel.from_config(config).save_pretrained(encoder)
        tokenizer = _tokenizer(vocabulary)
        for model in (policy, encoder):
            tokenizer.save_pretrained(model)
    scorers = dict.fromkeys(["encoder.backbone", "filters.meaning_model", "metrics.sbert"], str(encoder))
    return scorers | {"policy.model": str(policy), "encoder.published": "", "filters.min_meaning": -1}
