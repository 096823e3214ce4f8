"""The benchmark and the GPU check run, on a tiny random model. Nothing here asserts a time."""

import pytest

from astrapop_lib import hardware
from astrapop_lib.errors import UserError
from astrapop_lib.run import Run
from astrapop_lib.storage import read_json
from benchmarks import ours, stock, work
from benchmarks.__main__ import COMPARED, summary, table
from benchmarks.measure import measure
from benchmarks.prepare import prepare


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(work, "SIZES", dict.fromkeys(work.SIZES, [(2, 2), (2, 2)]))
        small = {"corpus.texts": 12, "ppo.prompts": 2, "pairs.prompts": 4, "sft.rows": 8, "paraphraser.rows": 8}
        prepare(folder, "smoke", "tiny", small | {"precision": "fp32", "sampling.max_new_tokens": 4})
    return read_json(folder / "work.json")


def test_the_check_runs_every_stage(described):
    run = Run.read(described["setup"]["run"])
    assert all(map(run.record, ["paraphraser", "sft", "encoder", "ppo", "pairs", "dpo", "cpo", "results"]))


def test_both_arms_do_every_stage_and_are_reported(described):
    arms = {"stock": stock.STAGES, "ours": ours.STAGES}
    results = {
        stage: {
            arm: measure(do[stage], described["setup"], described[stage]) for arm, do in arms.items() if stage in do
        }
        for stage in ours.STAGES
    }
    assert {stage: set(fields) for stage, fields in summary(results).items()} == dict.fromkeys(
        ["sft", "sampling", "dpo", "cpo", "rewrite"], {"stock_s", "ours_s", "stock_peak_mb", "ours_peak_mb"}
    )
    assert table(results)["ratio"].dropna().index.tolist() == COMPARED
    results["dpo"]["stock"] = None  # it ran out of GPU memory
    assert summary(results)["dpo"]["stock_s"] is None and table(results)["ratio"].count() == 4


@pytest.mark.skipif(hardware.device().type == "cuda", reason="this refusal is for machines without CUDA")
def test_the_gpu_check_refuses_a_cpu_before_it_writes_a_model(tmp_path):
    with pytest.raises(UserError, match="needs a CUDA device"):
        prepare(tmp_path, "paper", "llama-2-7b", {})
    assert not list(tmp_path.iterdir())
