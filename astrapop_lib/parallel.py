"""Share work among the processes of `accelerate launch`. With one process, each function changes nothing.

Every process runs the same code on the same batch. The costly functions compute only their own rows and
fetch the rest from the others, so no loss or trainer needs to know how many processes there are.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor, distributed, nn

Row = TypeVar("Row")
Result = TypeVar("Result")


def processes() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def part(rows: Sequence[Row], index: int, parts: int) -> Sequence[Row]:
    """One of `parts` stretches of about equal length. Neighbours stay together, because they share exemplars."""
    return rows[len(rows) * index // parts : len(rows) * (index + 1) // parts]


def own_part(rows: Sequence[Row]) -> Sequence[Row]:
    return part(rows, distributed.get_rank(), processes()) if processes() > 1 else rows


def map_parts(function: Callable[[Sequence[Row]], list[Result]], rows: Sequence[Row]) -> list[Result]:
    """`function(rows)`, with each row given to exactly one process."""
    results = [function(mine) if (mine := own_part(rows)) else []] * processes()
    if processes() > 1:
        distributed.all_gather_object(results, results[0])
    return [result for found in results for result in found]


def fill_in(table: Tensor) -> Tensor:
    """Replace a table's zeros with the rows that the other processes computed. Gradients reach only our own rows."""
    if processes() == 1:
        return table
    total = table.detach().clone()
    distributed.all_reduce(total)
    others = (total - table.detach()).requires_grad_(torch.is_grad_enabled())  # a process may have had no rows
    return table + others


def sum_gradients(weights: Sequence[nn.Parameter]) -> None:
    """Each process holds its own rows' share of the gradient of one loss, so the sum is the whole gradient."""
    if processes() == 1:
        return
    total = torch.cat([(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights])
    distributed.all_reduce(total)
    for weight, gradient in zip(weights, total.split([w.numel() for w in weights]), strict=True):
        weight.grad = gradient.view_as(weight)
