"""Author embeddings: one unit vector for a set of texts, near for the same author and far for different ones."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel, AutoTokenizer

from astrapop_lib import hardware
from astrapop_lib.checkpoints import remembered_cache
from astrapop_lib.config import EncoderSettings
from astrapop_lib.errors import UserError
from astrapop_lib.hub import fetching
from astrapop_lib.policy.models import ADAPTER_SCALE, add_adapter

Embed = Callable[[Sequence[Sequence[str]]], NDArray[np.float32]]  # sets of texts -> one unit vector each
REMEMBERED = 20_000
_LORA = ".lora_{}.default.weight"


def pool_episode(texts: Tensor) -> Tensor:
    """LUAR's step from (episodes, texts, width) to (episodes, width): self-attention, then the maximum."""
    weights = (texts @ texts.mT / texts.shape[-1] ** 0.5).softmax(-1)
    return (weights @ texts).amax(1)


class AuthorEncoder(nn.Module):
    """LUAR's architecture on the first layers of a pretrained encoder, whose word embeddings stay frozen."""

    def __init__(self, settings: EncoderSettings, precision: hardware.Precision) -> None:
        super().__init__()
        self.max_tokens, self.compute_type = settings.max_tokens, hardware.dtype(precision)
        with fetching(settings.backbone):
            self.tokenizer = AutoTokenizer.from_pretrained(settings.backbone, trust_remote_code=False)
            self.backbone = AutoModel.from_pretrained(
                settings.backbone, num_hidden_layers=settings.layers, dtype=torch.float32,
                attn_implementation="eager", trust_remote_code=False,
            )  # fmt: skip
        self.backbone.pooler = None
        self.backbone.embeddings.requires_grad_(False)
        if settings.rank:
            add_adapter(self.backbone, settings.rank)
        for layer in self.backbone.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = 0  # so short a training gains nothing from it, and it is slow on a CPU
        # Pretrained text vectors all point nearly the same way; centring them makes cosines informative at once.
        self.norm = nn.BatchNorm1d(self.backbone.config.hidden_size, affine=False)
        self.project = nn.Linear(self.backbone.config.hidden_size, settings.size)
        self.known: dict[str, Tensor] = remembered_cache()
        self.to(hardware.device())

    def train(self, mode: bool = True) -> "AuthorEncoder":
        if mode:
            self.known.clear()
        return super().train(mode)

    def encode_texts(self, texts: Sequence[str]) -> Tensor:
        """The mean of each text's token vectors, computed in batches of like length."""
        device = self.project.weight.device
        ids = self.tokenizer(list(texts), truncation=True, max_length=self.max_tokens, split_special_tokens=True)
        order = torch.tensor([len(row) for row in ids["input_ids"]]).argsort(stable=True)
        means = []
        with torch.autocast(device.type, torch.bfloat16, enabled=self.compute_type == torch.bfloat16):
            for rows in order.split(32):  # inside the autocast, so that the weights are cast once
                batch = {"input_ids": [ids["input_ids"][row] for row in rows]}
                batch = self.tokenizer.pad(batch, pad_to_multiple_of=2, return_tensors="pt").to(device)
                mask = batch["attention_mask"][..., None]
                means.append((self.backbone(**batch).last_hidden_state.float() * mask).sum(1) / mask.sum(1))
        vectors: Tensor = self.norm(torch.cat(means)[order.argsort()])
        return vectors

    def forward(self, episodes: Tensor) -> Tensor:
        """Unit vectors from encoded texts shaped (episodes, texts, width)."""
        return F.normalize(self.project(pool_episode(episodes)), dim=-1)

    @torch.no_grad()
    def embed(self, sets: Sequence[Sequence[str]]) -> NDArray[np.float32]:
        """The latest texts' vectors are kept, because an output is often scored alone and then in a set."""
        if len(self.known) > REMEMBERED:
            self.known.clear()
        if new := list(dict.fromkeys(text for texts in sets for text in texts if text not in self.known)):
            self.known.update(zip(new, self.eval().encode_texts(new), strict=True))
        return (
            torch.cat([self(torch.stack([self.known[text] for text in texts])[None]) for texts in sets]).cpu().numpy()
        )

    def _trained_state(self) -> dict[str, Tensor]:
        frozen = {name for name, weight in self.named_parameters() if not weight.requires_grad}
        return {name: weight for name, weight in self.state_dict().items() if name not in frozen}

    def save(self, folder: Path) -> None:
        save_file(self._trained_state(), folder / "encoder.safetensors")

    def load(self, folder: Path) -> "AuthorEncoder":
        """Every trained weight must be in the file: none is left at its random start. An adapter is merged."""
        self.known.clear()
        saved = load_file(folder / "encoder.safetensors")
        if adapted := [key.removesuffix(_LORA.format("A")) for key in saved if key.endswith(_LORA.format("A"))]:
            saved |= self.backbone.state_dict(prefix="backbone.")
            for name in adapted:
                a, b = (saved[name + _LORA.format(side)].float().to(hardware.device()) for side in "AB")
                saved[f"{name}.weight"] = saved[f"{name}.weight"] + ADAPTER_SCALE * b @ a
        self.load_state_dict(self.state_dict() | {name: saved[name] for name in self._trained_state()})
        return self


class PublishedLuar:
    """The published model, whose repository holds its code."""

    def __init__(self, settings: EncoderSettings) -> None:
        if not settings.trust_remote_code:
            raise UserError(f"{settings.published} runs code of its own. Set encoder.trust_remote_code to allow that.")
        self.max_tokens = settings.max_tokens
        with fetching(settings.published):
            self.tokenizer = AutoTokenizer.from_pretrained(settings.published, trust_remote_code=True)
            self.model: Any = AutoModel.from_pretrained(settings.published, trust_remote_code=True)
        self.model.to(hardware.device()).eval()

    @torch.no_grad()
    def embed(self, sets: Sequence[Sequence[str]]) -> NDArray[np.float32]:
        """One set at a time, because LUAR would treat the texts that pad a smaller set as real."""
        vectors = []
        for texts in sets:
            batch = self.tokenizer(
                list(texts), padding=True, truncation=True, max_length=self.max_tokens,
                split_special_tokens=True, return_tensors="pt",
            ).to(hardware.device())  # fmt: skip
            vectors.append(self.model(input_ids=batch["input_ids"][None], attention_mask=batch["attention_mask"][None]))
        return F.normalize(torch.cat(vectors).float(), dim=-1).cpu().numpy()


def load_embedder(settings: EncoderSettings, precision: hardware.Precision, folder: Path) -> Embed:
    if settings.published:
        return PublishedLuar(settings).embed
    return AuthorEncoder(settings.model_copy(update={"rank": 0}), precision).load(folder).embed


def identify(embed: Embed, authors: Mapping[str, Sequence[str]], query: int = 1) -> "pd.Series[float]":
    """Each author's recall: how often `query` of their texts land nearest to a profile made from their others."""
    halves = [(texts[: min(len(texts) // 2, 16)], texts[len(texts) // 2 :]) for texts in authors.values()]
    queries = [
        (author, rest[start : start + query])
        for author, (_, rest) in enumerate(halves)
        for start in range(0, max(len(rest) - query, 0) + 1, query)
    ]
    nearest = (embed([texts for _, texts in queries]) @ embed([profile for profile, _ in halves]).T).argmax(1)
    truth = np.array([author for author, _ in queries])
    return pd.Series(nearest == truth).groupby(np.array(list(authors))[truth]).mean()
