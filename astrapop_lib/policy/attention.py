"""Attention over a pack. A model is handed an `attend` function, which knows which token may see which."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from astrapop_lib.policy.packing import TILE

ATTENTION = "astrapop"
BLOCK = 128  # queries at a time: their scores then fit a core's cache

# (layer, query, key, value, scaling) -> output. All are shaped (token, head, channel).
Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, *, attend: Attend | None = None, **options: Any
) -> Any:
    if attend is None:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    return attend(module.layer_idx, query, key, value, options["scaling"])[None], None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)


def forward(model: Any, ids: Tensor, positions: Tensor, attend: Attend, **options: Any) -> Any:
    """Run a Hugging Face model on one sequence of tokens."""
    unused = torch.empty(1, 1, 0, 0)  # given four dimensions, the model does not build a mask of its own
    return model(
        input_ids=ids[None], position_ids=positions[None], attention_mask=unused, use_cache=False, attend=attend,
        **options,
    )  # fmt: skip


def dense_attention(visible: Tensor) -> Attend:
    """For an accelerator, where one fused kernel beats many small products."""

    def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scaling: float) -> Tensor:
        key, value = (states.repeat_interleave(query.shape[1] // states.shape[1], dim=1) for states in (key, value))
        query, key, value = (states.transpose(0, 1)[None] for states in (query, key, value))
        return F.scaled_dot_product_attention(query, key, value, visible, scale=scaling)[0].transpose(0, 1)

    return attend


@dataclass(frozen=True)
class _Block:
    queries: slice
    keys: list[slice]  # the stretches of the pack in which these queries see anything
    mask: Tensor

    def rows(self, states: Tensor, heads: int) -> Tensor:
        """This block's part of (token, head, channel), with the heads that share a key head stacked as rows."""
        return states[self.queries].transpose(0, 1).reshape(heads, -1, states.shape[2])

    def put(self, states: Tensor, rows: Tensor) -> None:
        states[self.queries] = rows.view(states.shape[1], -1, states.shape[2]).transpose(0, 1)


def split_into_blocks(visible: Tensor, dtype: torch.dtype) -> list[_Block]:
    blocks = []
    for start in range(0, len(visible), BLOCK):
        rows = visible[start : start + BLOCK]
        needed = rows.any(0).view(-1, TILE).any(1).repeat_interleave(TILE)
        edges = F.pad(needed, (1, 1)).diff().nonzero().view(-1, 2).tolist()
        mask = torch.where(rows[:, needed], 0, -torch.inf).to(dtype)
        blocks.append(_Block(slice(start, start + BLOCK), [slice(*edge) for edge in edges], mask))
    return blocks


class _BlockAttention(torch.autograd.Function):
    """softmax(Q K^T) V, a block of queries at a time. `pairs` holds the key heads and then the value heads."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, pairs: Tensor, blocks: list[_Block]) -> Tensor:
        output, saved = query.new_empty(query.shape), list[Tensor]()
        for block in blocks:
            keys, values = torch.cat([pairs[:, stretch] for stretch in block.keys], dim=1).chunk(2)
            queries = block.rows(query, len(keys))
            scores = queries.bmm(keys.mT)
            scores.view(-1, *block.mask.shape).add_(block.mask)
            weights = scores.softmax(-1)
            block.put(output, weights.bmm(values))
            saved += [queries, keys, values, weights]
        ctx.save_for_backward(*saved)
        ctx.blocks, ctx.shape = blocks, pairs.shape
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        to_query, to_pairs, saved = grad.new_empty(grad.shape), grad.new_zeros(ctx.shape), iter(ctx.saved_tensors)
        for block, queries, keys, values, weights in zip(ctx.blocks, saved, saved, saved, saved, strict=True):
            to_output = block.rows(grad, len(keys))
            to_scores = torch._softmax_backward_data(to_output.bmm(values.mT), weights, -1, weights.dtype)
            block.put(to_query, to_scores.bmm(keys))
            both = torch.cat([to_scores.mT.bmm(queries), weights.mT.bmm(to_output)])
            for stretch, part in zip(block.keys, both.split([s.stop - s.start for s in block.keys], 1), strict=True):
                to_pairs[:, stretch].add_(part)
        return to_query, to_pairs, None


def block_attention(visible: Tensor, dtype: torch.dtype) -> Attend:
    """For a CPU. Most of a pack's mask is empty, and the empty parts are never computed."""
    blocks = split_into_blocks(visible, dtype)

    def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scaling: float) -> Tensor:
        pairs = torch.cat([key.transpose(0, 1) * scaling, value.transpose(0, 1)])
        return _BlockAttention.apply(query, pairs, blocks)

    return attend


def tree_attention(visible: Tensor, dtype: torch.dtype) -> Attend:
    return block_attention(visible, dtype) if visible.is_cpu else dense_attention(visible)
