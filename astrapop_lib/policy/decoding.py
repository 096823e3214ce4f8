"""Step-by-step decoding with one copy of the exemplars' keys and values for all the rows that share them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from astrapop_lib.policy.attention import forward, tree_attention
from astrapop_lib.policy.packing import Pack, pack
from astrapop_lib.policy.prompts import Example, Prompt

GROWTH = 8  # columns added when the cache is full. Products over a whole tensor are 3x faster than over a slice.


class Decoder:
    """A cache in two parts: one entry per distinct `Prompt.shared`, and one per row for the rest.

    Each layer's part is shaped (key or value, entry, head, token, channel). Rows are padded on the left,
    so that every row writes its next token to the same column.
    """

    def __init__(self, model: Any, prompts: Sequence[Prompt]) -> None:
        self.model, device = model, model.device
        groups = {shared: group for group, shared in enumerate(dict.fromkeys(p.shared for p in prompts))}
        self.group = torch.tensor([groups[p.shared] for p in prompts], device=device)
        self.position = torch.tensor([len(p.ids) - 1 for p in prompts], device=device)
        self.tokens = torch.tensor([p.own[-1] for p in prompts], device=device)  # fed by the first step
        self.groups, self.width = len(groups), max(map(len, groups))
        self.column = max(len(p.own) for p in prompts) - 1
        self.padding = torch.zeros(len(prompts), 1, 1, self.width + self.column, device=device, dtype=model.dtype)
        for row, p in enumerate(prompts):
            self.padding[row, ..., len(p.shared) : self.width + self.column - len(p.own) + 1] = -torch.inf
        self.shared, self.own = list[Tensor](), list[Tensor]()
        for packed in pack([Example(p, ()) for p in prompts]):
            self._prefill(packed, prompts)
        self._seat_rows()

    def _prefill(self, packed: Pack, prompts: Sequence[Prompt]) -> None:
        """Encode each distinct prompt once, however many rows sample from it."""
        groups, shared, own = self.group.tolist(), {}, []
        for row, path in zip(packed.rows, packed.paths, strict=True):
            common = len(prompts[row].shared)
            first = self.column - len(path[common:-1])
            shared[groups[row]] = path[:common]
            own += [(row, column, token) for column, token in enumerate(path[common:-1], first)]
        roots = [(group, column, token) for group, path in shared.items() for column, token in enumerate(path)]
        places = [torch.tensor(p, dtype=torch.long, device=self.group.device).view(-1, 3).T for p in (roots, own)]
        ids, positions, visible = packed.tensors(self.model.device)
        attend = tree_attention(visible, self.model.dtype)

        def record(layer: int, query: Tensor, key: Tensor, value: Tensor, scaling: float) -> Tensor:
            if layer == len(self.own):
                self.shared.append(key.new_zeros(2, self.groups, key.shape[1], self.width, key.shape[2]))
                self.own.append(key.new_zeros(2, len(prompts), key.shape[1], self.column, key.shape[2]))
            for cache, (entries, columns, tokens) in zip((self.shared, self.own), places, strict=True):
                cache[layer][0, entries, :, columns] = key.index_select(0, tokens)
                cache[layer][1, entries, :, columns] = value.index_select(0, tokens)
            return attend(layer, query, key, value, scaling)

        forward(self.model, ids, positions, record, logits_to_keep=1)

    def _seat_rows(self) -> None:
        """Number the rows within each group, so that a group's queries meet its keys in one product."""
        member = F.one_hot(self.group)
        seat = (member.cumsum(0) * member).sum(1) - 1
        seats, heads = int(seat.max()) + 1, self.own[0].shape[2]
        first = self.group[:, None] * heads + torch.arange(heads, device=seat.device)
        self.seated = (first * seats + seat[:, None]).flatten()  # each (row, head) in (group, head, seat)
        self.sitters = seat.new_zeros(self.groups * heads * seats)  # and back; an empty seat repeats row 0
        self.sitters[self.seated] = torch.arange(len(self.seated), device=seat.device)

    def logits(self) -> Tensor:
        """Feed `self.tokens` and return each row's logits for the token after it."""
        if self.column == self.own[0].shape[3]:
            self.padding = F.pad(self.padding, (0, GROWTH), value=-torch.inf)
            for layer, cache in enumerate(self.own):
                self.own[layer] = torch.cat([cache, cache.new_zeros(*cache.shape[:3], GROWTH, cache.shape[4])], dim=3)
        self.padding[..., self.width + self.column] = 0
        logits: Tensor = forward(self.model, self.tokens, self.position, self.attend).logits
        self.column += 1
        self.position += 1
        return logits[0]

    def drop(self, finished: Tensor) -> Tensor:
        """Fill the finished rows' places from the end of the batch. Returns the old index of each row left."""
        left = len(finished) - int(finished.sum())
        order = torch.arange(left, device=finished.device)
        holes, movers = order[finished[:left]], left + torch.nonzero(~finished[left:])[:, 0]
        order[holes] = movers
        self.own = [cache.index_copy_(1, holes, cache.index_select(1, movers))[:, :left] for cache in self.own]
        self.padding, self.group = self.padding[order], self.group[order]
        self.position, self.tokens = self.position[order], self.tokens[order]
        self._seat_rows()
        return order

    def _with_shared(self, rows: Tensor, matrices: Tensor) -> Tensor:
        """Multiply each row (row and head, query, n) by its group's matrix (group and head, n, m)."""
        products = rows.index_select(0, self.sitters).view(len(matrices), -1, rows.shape[2]).bmm(matrices)
        return products.view(len(self.sitters), rows.shape[1], -1).index_select(0, self.seated)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scaling: float) -> Tensor:
        """Ordinary attention, with one softmax over the shared tokens and the row's own."""
        rows, heads, channels = key.shape
        self.own[layer][0, :, :, self.column], self.own[layer][1, :, :, self.column] = key, value
        shared_keys, shared_values = self.shared[layer].flatten(1, 2)
        keys, values = self.own[layer].flatten(1, 2)
        query = query.reshape(rows * heads, -1, channels) * scaling
        scores = torch.cat([self._with_shared(query, shared_keys.mT), query.bmm(keys.mT)], dim=-1)
        scores.view(rows, heads, *scores.shape[1:]).add_(self.padding)
        on_shared, on_own = (w.contiguous() for w in scores.softmax(-1).split([self.width, keys.shape[1]], dim=-1))
        return self._with_shared(on_shared, shared_values).add_(on_own.bmm(values)).view(rows, -1, channels)
