"""Helpers that several test files use."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def program(name):
    return str(Path(sys.executable).with_name(name))


def call(name, *arguments, env=None, **options):
    command = [program(name), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | (env or {}), **options)


def astrapop(*arguments, **options):
    return call("astrapop", *arguments, **options)


def assert_same_gradients(ours, theirs):
    import torch

    wanted = {name: weight.grad for name, weight in theirs.named_parameters() if weight.requires_grad}
    found = {name: weight.grad for name, weight in ours.named_parameters() if weight.requires_grad}
    assert found.keys() == wanted.keys()
    for name, gradient in wanted.items():
        assert gradient.norm() > 0
        assert torch.dist(found[name], gradient) < 1e-3 * gradient.norm(), name
