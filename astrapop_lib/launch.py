"""Start a stage under `accelerate launch`, and pass on what its processes report."""

import json
import os
import shutil
import socket
import subprocess
import sys
from collections import deque
from pathlib import Path

import torch
from accelerate.utils.other import get_free_port

from astrapop_lib import hardware
from astrapop_lib.config import Settings
from astrapop_lib.errors import UserError
from astrapop_lib.progress import status_line

REFUSAL = "astrapop refused: "


def _check(settings: Settings) -> None:
    each, left_over = divmod(settings.processes, settings.machines)
    if left_over:
        raise UserError(f"{settings.processes} processes cannot be shared evenly among {settings.machines} machines.")
    if hardware.device().type != "cpu" and each > (cards := torch.accelerator.device_count()):
        raise UserError(f"Each process needs a GPU of its own. This machine has {cards}, for {each} processes.")
    if settings.machines > 1 and not shutil.which("srun"):
        raise UserError("Several machines need Slurm's srun, which was not found. Set machines to 1.")


def command(settings: Settings) -> list[str]:
    """`--multi_gpu` only chooses the launcher: it serves CPU processes too."""
    options = [
        "--multi_gpu", f"--num_processes={settings.processes}", f"--num_machines={settings.machines}",
        f"--main_process_port={get_free_port()}", "--mixed_precision=no", "--dynamo_backend=no",
    ]  # fmt: skip
    if settings.machines == 1:
        return [sys.executable, "-m", "accelerate.commands.launch", *options]
    on_each_machine = ["srun", f"--nodes={settings.machines}", "--ntasks-per-node=1", "--kill-on-bad-exit"]
    with_its_rank = ["sh", "-c", 'exec "$0" -m accelerate.commands.launch --machine_rank="$SLURM_NODEID" "$@"']
    return [*on_each_machine, *with_its_rank, sys.executable, *options, f"--main_process_ip={socket.gethostname()}"]


def launch(module: str, stage: str, settings: Settings, folder: Path, out: Path) -> None:
    """The processes read the run `folder`, and the first of them writes the stage's result to `out`."""
    _check(settings)
    job = {"module": module, "stage": stage, "settings": settings.model_dump(), "folder": str(folder), "out": str(out)}
    threads = max(torch.get_num_threads() * settings.machines // settings.processes, 1)
    log, lines = folder / f"{stage}.log", deque[str](maxlen=500)
    with status_line() as status, subprocess.Popen(
        [*command(settings), "--module", "astrapop_lib.worker", json.dumps(job)],
        env=os.environ | {"OMP_NUM_THREADS": str(threads), "PYTHONIOENCODING": "utf-8"},
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace",
    ) as launcher:  # fmt: skip
        try:
            for line in launcher.stdout or []:
                if line.endswith(" left\n"):
                    status(line.rstrip())
                else:
                    lines.append(line)
            launcher.wait()
        finally:
            launcher.terminate()  # after an interruption, this ends the processes too
    if launcher.returncode:
        log.write_text("".join(lines), encoding="utf-8")
        refusals = [line.partition(REFUSAL)[2].strip() for line in lines if REFUSAL in line]
        raise UserError(
            refusals[0] if refusals else f"A process failed in the {stage} stage. The details are in {log}."
        )
