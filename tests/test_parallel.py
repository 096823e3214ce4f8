"""Two CPU processes under `accelerate launch` give what one process gives."""

import os
import socket
from dataclasses import replace

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from parallel_stage import STAGES, refused, together
from safetensors.torch import load_file
from support import ROOT

from astrapop_lib import hardware, parallel
from astrapop_lib.errors import UserError
from astrapop_lib.run import Run
from astrapop_lib.storage import read_json
from astrapop_lib.training.fit import load_history

pytestmark = pytest.mark.skipif(hardware.device().type != "cpu", reason="these processes share one CPU")

# Stands in for Slurm, with both machines on this one.
SRUN = """#!/bin/sh
shift 3
SLURM_NODEID=1 "$@" &
SLURM_NODEID=0 "$@" && wait $!
"""


def with_settings(run, **changes):
    return replace(run, settings=run.settings.model_copy(update=changes))


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "srun").write_text(SRUN)
    (folder / "srun").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        patch.setenv("PYTHONPATH", str(ROOT / "tests"))
        patch.setattr(socket, "gethostname", lambda: "127.0.0.1")
        yield


@pytest.fixture(scope="module")
def one_and_two(tmp_path_factory, random_models):
    overrides = random_models | {"precision": "fp32", "sampling.rows": 4, "sft.batch": 5}
    run = Run.open("smoke", tmp_path_factory.mktemp("parallel"), overrides)
    for stage in STAGES[0], STAGES[1], *STAGES[-1].needs:
        stage(run)
    one = together(run).rename(run.folder / "one")
    return one, together(with_settings(run, processes=2, machines=2))


def flat(path):
    return torch.cat([tensor.flatten() for name, tensor in sorted(load_file(path).items()) if "lora_B" in name])


@pytest.mark.parametrize("rows", [1, 3])
def test_the_gradient_is_that_of_one_process(one_and_two, rows):
    one, two = (flat(folder / f"gradients{rows}") for folder in one_and_two)
    assert torch.dist(one, two) < 1e-4 * one.norm()


@pytest.mark.parametrize("stage", ["sft", "dpo", "cpo", "ppo"])
def test_training_makes_the_updates_of_one_process(one_and_two, stage):
    one, two = (flat(folder / stage / "adapter_model.safetensors") for folder in one_and_two)
    assert torch.dist(one, two) < 1e-2 * one.norm()
    pd.testing.assert_frame_equal(*(load_history(folder / stage) for folder in one_and_two), atol=1e-3, rtol=1e-3)


def test_every_row_is_sampled_exactly_once_and_as_one_process_would(one_and_two):
    one, two = one_and_two
    first, second = (read_json(two.parent / f"sampled-2-{rank}.json") for rank in (0, 1))
    assert first and second and sorted(first + second) == list(range(11))
    for name in ("samples.json", "sft_rewrites/rewrites.jsonl"):
        assert (one / name).read_bytes() == (two / name).read_bytes()
    pd.testing.assert_frame_equal(
        *(pd.read_json(f / "pairs" / "train.jsonl", lines=True) for f in one_and_two), atol=1e-4
    )


def test_one_setting_launches_a_stage_and_its_refusal_comes_back(tmp_path):
    assert all(stage.parallel for stage in STAGES)
    with pytest.raises(UserError, match=r"^Refused by 2 processes\.$"):
        refused(Run.open("smoke", tmp_path, {"processes": 2}))


def test_processes_must_divide_among_machines(tmp_path):
    with pytest.raises(UserError, match="3 processes cannot be shared evenly among 2"):
        refused(Run.open("smoke", tmp_path, {"processes": 3, "machines": 2}))


@given(st.lists(st.integers()), st.integers(1, 9))
def test_parts_hold_every_row_once_and_evenly(rows, count):
    parts = [parallel.part(rows, index, count) for index in range(count)]
    assert sum(parts, []) == rows
    assert max(map(len, parts)) - min(map(len, parts)) <= 1
