"""What each process of `accelerate launch` runs: one stage, as `launch` described it."""

import importlib
import json
import sys
import tempfile
from pathlib import Path

from accelerate import PartialState

from astrapop_lib import hardware
from astrapop_lib.config import Settings
from astrapop_lib.errors import UserError
from astrapop_lib.launch import REFUSAL
from astrapop_lib.run import STAGES, Run


def work(module: str, stage: str, settings: dict[str, object], folder: str, out: str) -> None:
    """Every process ends with the same result, so all but the first throw theirs away."""
    state = PartialState(cpu=hardware.device().type == "cpu")
    importlib.import_module(module)
    run = Run(Path(folder), "", {}, Settings.model_validate(settings), launched=True)
    with tempfile.TemporaryDirectory() as discarded:
        STAGES[stage].compute(run, Path(out if state.is_main_process else discarded))
    state.wait_for_everyone()
    state.destroy_process_group()


if __name__ == "__main__":
    try:
        work(**json.loads(sys.argv[1]))
    except UserError as error:
        sys.exit(f"{REFUSAL}{error}")
