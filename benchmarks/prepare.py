"""Make the run folder that the benchmark starts from, and describe the work. It has a process of its own."""

import json
import sys
from pathlib import Path
from typing import Any

import torch

from astrapop_lib import hardware
from astrapop_lib.errors import UserError
from astrapop_lib.evaluation import outputs, results
from astrapop_lib.progress import say
from astrapop_lib.run import Run, Stage
from astrapop_lib.storage import write_json
from astrapop_lib.training import cpo, dpo, encoder, pairs, ppo, sft
from benchmarks import shapes, work
from benchmarks.measure import peak_mb
from benchmarks.ours import limit_to_one_card

# Enough training for outputs of a natural length. The long texts need the longer prompt.
BRIEF = {
    "paraphraser": {"rows": 320, "valid_rows": 4, "epochs": 1, "checks": 1},
    "sft": {"rows": 300, "valid_rows": 4, "epochs": 1, "checks": 1},
    "encoder": {"steps": 2, "min_lift": 0},
    "policy": {"max_prompt_tokens": 1024},
}
# A few updates of every stage, at the profile's own batch sizes. A random model never stops early, the worst case.
_FEW = {"epochs": 1, "checks": 1, "warmup": 0}
EVERY_STAGE = {
    "paraphraser": {"rows": 64, "valid_rows": 4, **_FEW},
    "sft": {"rows": 64, "valid_rows": 4, **_FEW},
    "encoder": {"steps": 2, "min_lift": 0},
    "monitor": {"prompts": 8},
    "ppo": {"prompts": 32, "epochs": 1, "checks": 1},
    "pairs": {"prompts": 32, "valid_prompts": 4},
    "dpo": _FEW,
    "cpo": _FEW,
    "jobs": {"valid": 2, "test": 2, "texts": 8},
}
START = [sft.train_paraphraser, sft.train_sft, encoder.train_encoder]
REST: list[Stage] = [
    ppo.train_ppo, pairs.make_pairs, dpo.train_dpo, cpo.train_cpo,
    outputs.paraphrase_jobs, *outputs.TRANSFERS.values(), results.evaluate,
]  # fmt: skip


def prepare(folder: Path, profile: str, shape: str | None, overrides: dict[str, Any]) -> None:
    """With random models of a `shape`, every stage of the course runs first."""
    if shape not in (None, "tiny") and hardware.device().type != "cuda":
        raise UserError(f"A model of {shape}'s shape needs a CUDA device, and there is none.")
    sizes = EVERY_STAGE | shapes.write_models(shape, folder / "models") if shape else BRIEF
    run = Run.open(profile, folder / "run", sizes | overrides)
    for stage in START + (REST if shape else []):
        stage.output(run, force=shape is not None)
        if torch.cuda.is_available():
            say(f"  {stage.name}: peak {peak_mb():,.0f} MB")
            torch.cuda.reset_peak_memory_stats()
    write_json(folder / "work.json", work.describe(run))


if __name__ == "__main__":
    limit_to_one_card()
    try:
        prepare(Path(sys.argv[1]), *json.loads(sys.argv[2]))
    except UserError as error:
        sys.exit(str(error))
