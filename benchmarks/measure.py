"""Time one stage of one arm. Both arms use this, so it imports nothing of astrapop's."""

import json
import resource
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

Json = dict[str, Any]
# Given the set-up and a case, load what is needed and return the work to time. That may return its count of tokens.
Prepare = Callable[[Json, Json], Callable[[], object]]


def peak_mb() -> float:
    """Of the GPU's tensors if there is one, and otherwise of the whole process."""
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(prepare: Prepare, setup: Json, cases: Mapping[str, Json]) -> Json:
    """Each case's seconds and tokens, and the peak memory of them all."""
    results: Json = {}
    for name, case in cases.items():
        torch.manual_seed(0)
        work = prepare(setup, case)
        start = time.perf_counter()
        counted = work()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        seconds = time.perf_counter() - start
        results[name] = {"seconds": seconds, "tokens": counted if isinstance(counted, int) else case["tokens"]}
        del work, counted
    return results | {"peak_mb": peak_mb()}


def main(stages: Mapping[str, Prepare]) -> None:
    """The arguments are the stage, the file that describes the work, and the file for the result."""
    stage, work, result = sys.argv[1], json.loads(Path(sys.argv[2]).read_bytes()), Path(sys.argv[3])
    result.write_text(json.dumps(measure(stages[stage], work["setup"], work[stage])), encoding="utf-8")
