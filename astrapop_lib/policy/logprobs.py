"""The one log-probability function that SFT, PPO, DPO and CPO all train through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from astrapop_lib import parallel
from astrapop_lib.policy.attention import forward, tree_attention
from astrapop_lib.policy.packing import Pack, pack, round_up
from astrapop_lib.policy.prompts import Example


@dataclass(frozen=True)
class Scored:
    """One row per example and one column per completion token, with zeros after a row's end."""

    logprobs: Tensor
    mask: Tensor
    values: Tensor  # the value head's estimate before each token; zeros without a head


def _score_pack(
    model: Any, packed: Pack, examples: Sequence[Example], temperature: float, value_head: nn.Module | None
) -> Tensor:
    """A row of `Scored`'s three fields per completion token. Logits are computed only where one is predicted."""
    completions = [examples[row].completion for row in packed.rows]
    before = [i for path, ids in zip(packed.paths, completions, strict=True) for i in path[-len(ids) :]]
    filler = [0] * (round_up(len(before)) - len(before))
    keep = torch.tensor(before + filler, device=model.device)
    targets = torch.tensor([token for ids in completions for token in ids] + filler, device=model.device)
    ids, positions, visible = packed.tensors(model.device)
    attend = tree_attention(visible, model.dtype)
    output = forward(model, ids, positions, attend, logits_to_keep=keep, output_hidden_states=value_head is not None)
    logits = output.logits[0].float()
    logprobs = -F.cross_entropy(logits if temperature == 1 else logits / temperature, targets, reduction="none")
    values = value_head(output.hidden_states[-1][0, keep].float()) if value_head else torch.zeros_like(logprobs)
    return torch.stack([logprobs, torch.ones_like(logprobs), values], dim=1)[: len(before)]


def score_completions(
    model: Any, examples: Sequence[Example], temperature: float = 1.0, value_head: nn.Module | None = None
) -> Scored:
    """The log-probability of each completion token. Several processes share the prompts among them."""
    prompts = set(parallel.own_part(list(dict.fromkeys(example.prompt for example in examples))))
    rows = [row for row, example in enumerate(examples) if example.prompt in prompts]
    mine = [examples[row] for row in rows]
    table = torch.zeros(len(examples), max(len(e.completion) for e in examples), 3, device=model.device)
    for packed in pack(mine):
        places = [(rows[i], column) for i in packed.rows for column in range(len(mine[i].completion))]
        table[tuple(torch.tensor(places).T)] = _score_pack(model, packed, mine, temperature, value_head)
    logprobs, mask, values = parallel.fill_in(table).unbind(-1)
    return Scored(logprobs, mask.detach(), values)
