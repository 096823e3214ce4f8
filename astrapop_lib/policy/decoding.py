"""Step-by-step decoding with one copy of the exemplars' keys and values for all the rows that share them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from astrapop_lib.policy.packing import pack
from astrapop_lib.policy.prompts import Example, Prompt

GROWTH = 12  # columns added when the cache is full. Products over a whole tensor are 3x faster than over a slice.


class Decoder:
    """A cache in two parts: one entry per distinct `Prompt.shared`, and one per row for the rest.

    Both are shaped (layer, key or value, entry, head, token, channel). Rows are padded on the left,
    so that every row writes its next token to the same column.
    """

    def __init__(self, model: Any, prompts: Sequence[Prompt]) -> None:
        self.model, device = model, model.device
        groups = {shared: group for group, shared in enumerate(dict.fromkeys(p.shared for p in prompts))}
        self.group = torch.tensor([groups[p.shared] for p in prompts], device=device)
        self.position = torch.tensor([len(p.ids) - 1 for p in prompts], device=device)
        self.tokens = torch.tensor([p.own[-1] for p in prompts], device=device)  # fed by the first step
        self.column = max(len(p.own) for p in prompts) - 1
        width = max(map(len, groups))
        self.padding = torch.zeros(len(prompts), 1, 1, width + self.column, device=device, dtype=model.dtype)
        for row, p in enumerate(prompts):
            self.padding[row, ..., len(p.shared) : width + self.column - len(p.own) + 1] = -torch.inf
        self._prefill(prompts, width)
        self._seat_rows()

    def _prefill(self, prompts: Sequence[Prompt], width: int) -> None:
        """Encode each distinct prompt once, however many rows sample from it."""
        groups, filled = self.group.tolist(), set()
        for index, packed in enumerate(pack([Example(p, ()) for p in prompts])):
            inputs = packed.inputs(self.model.device, self.model.dtype)
            layers = self.model(**inputs, use_cache=True, logits_to_keep=1).cache.layers
            states = torch.stack([torch.cat([layer.keys, layer.values]) for layer in layers])
            if index == 0:
                depth, _, heads, _, channels = states.shape
                self.shared = states.new_zeros(depth, 2, max(groups) + 1, heads, width, channels)
                self.own = states.new_zeros(depth, 2, len(prompts), heads, self.column, channels)
            for row, path in zip(packed.rows, packed.paths, strict=True):
                common, size = len(prompts[row].shared), len(prompts[row].own) - 1
                if groups[row] not in filled:
                    filled.add(groups[row])
                    self.shared[:, :, groups[row], :, :common] = states.narrow(3, path[0], common)
                self.own[:, :, row, :, self.column - size : self.column] = states.narrow(3, path[common], size)

    def _seat_rows(self) -> None:
        """Number the rows within each group, so that a group's queries meet its keys in one product."""
        member = F.one_hot(self.group)
        self.seat = (member.cumsum(0) * member).sum(1) - 1
        self.seats = int(self.seat.max()) + 1

    def logits(self) -> Tensor:
        """Feed `self.tokens` and return each row's logits for the token after it."""
        ids, positions = self.tokens[:, None], self.position[:, None]
        if self.column == self.own.shape[4]:
            self.own, self.padding = (
                F.pad(self.own, (0, 0, 0, GROWTH)),
                F.pad(self.padding, (0, GROWTH), value=-torch.inf),
            )
        self.padding[..., self.shared.shape[4] + self.column] = 0
        logits: Tensor = self.model(input_ids=ids, position_ids=positions, use_cache=False, decoder=self).logits
        self.column += 1
        self.position += 1
        return logits[:, 0]

    def drop(self, finished: Tensor) -> Tensor:
        """Fill the finished rows' places from the end of the batch. Returns the old index of each row left."""
        left = len(finished) - int(finished.sum())
        order = torch.arange(left, device=finished.device)
        holes, movers = order[finished[:left]], left + torch.nonzero(~finished[left:])[:, 0]
        order[holes] = movers
        for hole, mover in zip(holes.tolist(), movers.tolist(), strict=True):
            self.own[:, :, hole, :, : self.column] = self.own[:, :, mover, :, : self.column]
        self.own, self.padding = self.own[:, :, :left], self.padding[order]
        self.group, self.position, self.tokens = self.group[order], self.position[order], self.tokens[order]
        self._seat_rows()
        return order

    def _with_shared(self, rows: Tensor, matrices: Tensor) -> Tensor:
        """Multiply each row (row, head, query, n) by its group's matrix (group, head, n, m)."""
        _, heads, queries, n = rows.shape
        seated = rows.new_zeros(len(matrices), heads, self.seats, queries, n)
        seated[self.group, :, self.seat] = rows
        return (seated.flatten(2, 3) @ matrices).unflatten(2, (self.seats, queries))[self.group, :, self.seat]

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scaling: float) -> Tensor:
        """Ordinary attention, with one softmax over the shared tokens and the row's own."""
        rows, heads, _, channels = key.shape
        self.own[layer, 0, :, :, self.column] = key[:, :, 0]
        self.own[layer, 1, :, :, self.column] = value[:, :, 0]
        (shared_keys, shared_values), (keys, values) = self.shared[layer], self.own[layer]
        query = query.reshape(rows, heads, -1, channels) * scaling
        scores = torch.cat([self._with_shared(query, shared_keys.mT), query @ keys.mT], dim=-1)
        weights = scores.add_(self.padding).softmax(-1)
        on_shared, on_own = weights.split([shared_keys.shape[2], keys.shape[2]], dim=-1)
        return (self._with_shared(on_shared, shared_values) + on_own.contiguous() @ values).reshape(
            rows, 1, -1, channels
        )
