"""Measure where a function's time and memory go, for lesson 17."""

import re
import time
from collections.abc import Callable

import pandas as pd
import torch
from torch import Tensor

from astrapop_lib import hardware

Work = Callable[[], object]

KINDS = {
    "weight products": r"::(add)?mm_?$|linear",
    "attention": r"bmm|::_softmax|attention",
    "loss": r"log_softmax|nll_loss",
    "copies and casts": r"copy|::cat|fill|index",
    "other arithmetic": r"^aten::",
}


def seconds(work: Work) -> float:
    """The second of two calls: the first pays for compiling kernels and for fresh memory."""
    marks = []
    for _ in range(2):
        work()
        if hardware.device().type != "cpu":
            torch.accelerator.synchronize()
        marks.append(time.perf_counter())
    return marks[1] - marks[0]


def time_by_kind(work: Work) -> "pd.Series[float]":
    """One call's seconds in each kind of operation, from PyTorch's profiler. On CUDA, they are the GPU's."""
    on_cuda = hardware.device().type == "cuda"
    with torch.autograd.profiler.profile(use_device="cuda" if on_cuda else None, use_kineto=on_cuda) as profile:
        work()
    totals = dict.fromkeys([*KINDS, "bookkeeping"], 0.0)
    for event in profile.key_averages():
        kind = next((kind for kind, pattern in KINDS.items() if re.search(pattern, event.key)), "bookkeeping")
        if event.device_type.name == "CPU":  # each kernel is counted under the operation it serves
            totals[kind] += (event.self_device_time_total if on_cuda else event.self_cpu_time_total) / 1e6
    return pd.Series(totals)


def saved_megabytes(forward: Work, model: torch.nn.Module) -> float:
    """What a forward pass keeps for its backward pass, apart from the weights."""
    saved: dict[int, Tensor] = {}

    def keep(tensor: Tensor) -> Tensor:
        return saved.setdefault(tensor.untyped_storage().data_ptr(), tensor.detach())

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        forward()
    weights = {weight.untyped_storage().data_ptr() for weight in model.parameters()}
    return sum(t.untyped_storage().nbytes() for address, t in saved.items() if address not in weights) / 2**20
