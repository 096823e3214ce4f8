"""Let a stage's loops carry on from where an interrupted attempt stopped, and reach the same result."""

import itertools
import os
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from astrapop_lib import hardware
from astrapop_lib.storage import replacing

Step = TypeVar("Step")
SECONDS = 30  # between checkpoints


@dataclass
class _Attempt:
    folder: Path
    loops: Iterator[int] = field(default_factory=itertools.count)
    caches: list[dict[Any, Any]] = field(default_factory=list)


_attempt = ContextVar[_Attempt | None]("attempt", default=None)


@contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """Loops are told apart by their order, so every attempt must run the same code on the same inputs."""
    token = _attempt.set(_Attempt(folder))
    try:
        yield
    finally:
        _attempt.reset(token)


def remembered_cache() -> dict[Any, Any]:
    """A cache that every checkpoint includes. Computed again in other batches, its values would round differently."""
    cache: dict[Any, Any] = {}
    if attempt := _attempt.get():
        attempt.caches.append(cache)
    return cache


def _state(part: Any) -> Any:
    if isinstance(part, nn.Module):
        frozen = {name for name, weight in part.named_parameters(remove_duplicate=False) if not weight.requires_grad}
        return {name: value for name, value in part.state_dict().items() if name not in frozen}
    if isinstance(part, random.Random):
        return part.getstate()
    return part if isinstance(part, list | dict) else part.state_dict()


def _restore(part: Any, state: Any) -> None:
    if isinstance(part, nn.Module):
        part.load_state_dict(state, strict=False)
    elif isinstance(part, random.Random):
        part.setstate(state)
    elif isinstance(part, list):
        part[:] = state
    elif isinstance(part, dict):
        part.clear()
        part.update(state)
    else:
        part.load_state_dict(state)


class _TorchRandom:
    """Dropout draws from the device's generator."""

    def __init__(self) -> None:
        self.module: Any = torch if hardware.device().type == "cpu" else torch.get_device_module(hardware.device())

    def state_dict(self) -> Any:
        return self.module.get_rng_state()

    def load_state_dict(self, state: Any) -> None:
        self.module.set_rng_state(state.cpu())


def resumable(steps: Sequence[Step], *parts: Any) -> Iterator[tuple[int, Step]]:
    """As `enumerate(steps)`, less those that an earlier attempt finished. `parts` is all that the steps change."""
    if not (attempt := _attempt.get()):
        yield from enumerate(steps)
        return
    path, done, saved = attempt.folder / f"{next(attempt.loops)}.pt", 0, time.monotonic()
    parts = (*parts, *attempt.caches, _TorchRandom())
    if path.is_file():
        done, states = torch.load(path, map_location=hardware.device(), weights_only=True)
        for part, state in zip(parts, states, strict=True):
            _restore(part, state)
    for index in range(done, len(steps)):
        yield index, steps[index]
        due = time.monotonic() - saved > SECONDS or index + 1 == len(steps)
        if due and os.environ.get("RANK", "0") == "0":
            with replacing(path) as partial, partial.open("wb") as file:
                torch.save((index + 1, [_state(part) for part in parts]), file)
            saved = time.monotonic()
