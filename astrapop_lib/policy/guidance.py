"""Contrastive guidance: exaggerate whatever the exemplars change about the next token."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from astrapop_lib.policy.decoding import Decoder
from astrapop_lib.policy.prompts import Prompt

PLAUSIBLE = 3  # most that a token's logit may lie below the best one


def guide(logits: Tensor, contrast: Tensor, weight: float) -> Tensor:
    """Move away from the logits given other exemplars, but only among tokens that were plausible anyway."""
    implausible = logits < logits.amax(-1, keepdim=True) - PLAUSIBLE
    return (logits + weight * (logits - contrast)).masked_fill_(implausible, -torch.inf)


class GuidedDecoder(Decoder):
    """Decodes every row a second time, with `Prompt.contrast` in place of its exemplars."""

    def __init__(self, model: Any, prompts: Sequence[Prompt], weight: float) -> None:
        super().__init__(model, prompts)
        self.other, self.weight = Decoder(model, [Prompt(p.contrast, p.own) for p in prompts]), weight

    def logits(self) -> Tensor:
        self.other.tokens = self.tokens
        return guide(super().logits().float(), self.other.logits(), self.weight)

    def drop(self, finished: Tensor) -> Tensor:
        self.other.drop(finished)
        return super().drop(finished)
