"""The one log-probability function that SFT, PPO, DPO and CPO all train through."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from astrapop_lib.policy.packing import pack, round_up
from astrapop_lib.policy.prompts import Example


@dataclass(frozen=True)
class Scored:
    """One row per example and one column per completion token, with zeros after a row's end."""

    logprobs: Tensor
    mask: Tensor
    values: Tensor  # the value head's estimate before each token; zeros without a head


def score_completions(
    model: nn.Module, examples: Sequence[Example], temperature: float = 1.0, value_head: nn.Module | None = None
) -> Scored:
    """The log-probability of each completion token. Logits are computed only where one is predicted."""
    weight = next(model.parameters())
    rows: dict[int, Tensor] = {}
    for packed in pack(examples):
        completions = [examples[row].completion for row in packed.rows]
        before = [i for path, ids in zip(packed.paths, completions, strict=True) for i in path[-len(ids) :]]
        filler = [0] * (round_up(len(before)) - len(before))
        keep = torch.tensor(before + filler, device=weight.device)
        targets = torch.tensor([token for ids in completions for token in ids] + filler, device=weight.device)
        inputs = packed.inputs(weight.device, weight.dtype)
        output = model(**inputs, logits_to_keep=keep, use_cache=False, output_hidden_states=value_head is not None)
        logits = output.logits[0].float()
        logprobs = -F.cross_entropy(logits if temperature == 1 else logits / temperature, targets, reduction="none")
        values = value_head(output.hidden_states[-1][0, keep].float()) if value_head else torch.zeros_like(logprobs)
        columns = torch.stack([logprobs, torch.ones_like(logprobs), values], dim=1)[: len(before)]
        rows.update(zip(packed.rows, columns.split([len(ids) for ids in completions]), strict=True))
    logprobs, mask, values = pad_sequence([rows[row] for row in range(len(examples))], batch_first=True).unbind(-1)
    return Scored(logprobs, mask.detach(), values)
