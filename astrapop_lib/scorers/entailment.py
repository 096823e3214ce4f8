"""Two texts say the same if each follows from the other, as judged by a natural-language-inference model."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from astrapop_lib import hardware
from astrapop_lib.hub import fetching


class Entailment:
    def __init__(self, model_name: str, precision: hardware.Precision) -> None:
        with fetching(model_name):
            self.tokenizer = AutoTokenizer.from_pretrained(model_name, trust_remote_code=False)
            self.model = AutoModelForSequenceClassification.from_pretrained(
                model_name, dtype=hardware.dtype(precision), device_map=hardware.device(),
                attn_implementation="eager", trust_remote_code=False,
            )  # fmt: skip
        self.label = {name.lower(): index for name, index in self.model.config.label2id.items()}["entailment"]

    @torch.inference_mode()
    def one_way(self, premises: Sequence[str], claims: Sequence[str]) -> NDArray[np.float32]:
        """The probability that each claim follows from its premise."""
        found = np.zeros(len(claims), dtype=np.float32)
        order = np.argsort([len(a) + len(b) for a, b in zip(premises, claims, strict=True)], kind="stable")
        for rows in (order[start : start + 16] for start in range(0, len(order), 16)):
            batch = self.tokenizer(
                [premises[row] for row in rows], [claims[row] for row in rows], truncation=True, max_length=512,
                padding=True, pad_to_multiple_of=8, split_special_tokens=True, return_tensors="pt",
            ).to(self.model.device)  # fmt: skip
            found[rows] = self.model(**batch).logits.float().softmax(-1)[:, self.label].cpu().numpy()
        return found

    def __call__(self, texts: Sequence[str], others: Sequence[str]) -> NDArray[np.float32]:
        """The lower of the two directions: one catches what was invented, and the other what was lost."""
        return self.one_way([*texts, *others], [*others, *texts]).reshape(2, -1).min(0)
