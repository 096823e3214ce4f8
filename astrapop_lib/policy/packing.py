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

# Attention over a pack costs its length squared, so packs stay short. They break between trees,
# and inside one only when it has grown so large that repeating its exemplars is the lesser cost.
PACK_TOKENS = 320
REPEAT_AFTER = 8


def round_up(size: int, multiple: int = 16) -> int:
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

    def inputs(self, device: torch.device, dtype: torch.dtype) -> dict[str, Tensor]:
        """Keyword arguments for a Hugging Face model."""
        filler = [0] * (round_up(len(self.ids)) - len(self.ids))
        visible = torch.block_diag(self.visible(device), torch.eye(len(filler), dtype=torch.bool, device=device))
        mask = torch.where(visible, 0, -torch.inf).to(dtype)
        return {
            "input_ids": torch.tensor([self.ids + filler], device=device),
            "position_ids": torch.tensor([self.positions + filler], device=device),
            "attention_mask": mask[None, None],
        }


def pack(examples: Sequence[Example]) -> Iterator[Pack]:
    """A completion's last token is left out, since nothing is predicted from it."""
    tree: dict[Ids, dict[Ids, list[int]]] = {}
    for row, example in enumerate(examples):
        tree.setdefault(example.prompt.shared, {}).setdefault(example.prompt.own, []).append(row)
    current = Pack()
    for shared, sources in tree.items():
        root: list[int] = []
        for own, rows in sources.items():
            if len(current.ids) >= PACK_TOKENS + REPEAT_AFTER * len(root):
                yield current
                current, root = Pack(), []
            root = root or current.append(shared, [])
            prompt = current.append(own, root)
            current.rows += rows
            current.paths += [current.append(examples[row].completion[:-1], prompt) for row in rows]
    if current.rows:
        yield current
