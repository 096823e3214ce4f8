"""Lay many rows out as one sequence in which common beginnings appear once.

Rows form a tree: exemplars, then each source that uses them, then each completion of that source.
The tree is written depth first, and an attention mask lets a token see only its own ancestors.
The model computes what it would for separate rows, with hardly any padding and no repeated tokens.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from astrapop_lib.policy.prompts import Example, Ids

# Long packs share each layer's fixed costs among many tokens, until the activations outgrow the processor's cache.
# A tree that is cut at the end of a pack has its exemplars repeated in the next.
PACK_TOKENS = 2048
TILE = 16


def round_up(size: int, multiple: int = TILE) -> int:
    """A CPU compiles a kernel for each new shape of product, so it pays to use few shapes."""
    return size + -size % multiple


@dataclass
class Pack:
    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    last_viewer: list[int] = field(default_factory=list)  # token j is seen by tokens j to last_viewer[j]
    rows: list[int] = field(default_factory=list)  # which examples it holds
    paths: list[list[int]] = field(default_factory=list)  # where each of those examples' tokens are

    def append(self, ids: Ids, parent: list[int]) -> list[int]:
        """Add tokens below the path `parent`, and return the path that leads through them."""
        path = [*parent, *range(len(self.ids), len(self.ids) + len(ids))]
        self.ids += ids
        self.positions += range(len(parent), len(path))
        self.last_viewer += [0] * len(ids)
        for index in path:
            self.last_viewer[index] = len(self.ids) - 1
        return path

    def visible(self, device: torch.device | None = None) -> Tensor:
        """`visible[i, j]` says whether token i may attend to token j."""
        index = torch.arange(len(self.ids), device=device)
        return (index <= index[:, None]) & (index[:, None] <= torch.tensor(self.last_viewer, device=device))

    def tensors(self, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """The ids, the positions and the mask, filled up to a round length with tokens that see only themselves."""
        filler = list(range(len(self.ids), round_up(len(self.ids), 2 * TILE)))
        zeros = [0] * len(filler)
        full = Pack(self.ids + zeros, self.positions + zeros, self.last_viewer + filler)
        return torch.tensor(full.ids, device=device), torch.tensor(full.positions, device=device), full.visible(device)


def pack(examples: Sequence[Example]) -> Iterator[Pack]:
    """A completion's last token is left out, since nothing is predicted from it."""
    tree: dict[Ids, dict[Ids, list[int]]] = {}
    for row, example in enumerate(examples):
        tree.setdefault(example.prompt.shared, {}).setdefault(example.prompt.own, []).append(row)
    current = Pack()
    for shared, sources in tree.items():
        root: list[int] = []
        for own, rows in sources.items():
            if len(current.ids) >= PACK_TOKENS:
                yield current
                current, root = Pack(), []
            root = root or current.append(shared, [])
            prompt = current.append(own, root)
            current.rows += rows
            current.paths += [current.append(examples[row].completion[:-1], prompt) for row in rows]
    if current.rows:
        yield current
