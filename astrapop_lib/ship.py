"""`make adapters`: train the adapters that come with the package, and copy them to data/adapters."""

import shutil
import sys
from pathlib import Path

from safetensors.torch import load_file, save_file

from astrapop_lib.run import Run
from astrapop_lib.training.encoder import train_encoder
from astrapop_lib.training.onehop import train_onehop
from astrapop_lib.training.online import train_online
from astrapop_lib.training.sft import train_paraphraser, train_sft

STAGES = [train_paraphraser, train_sft, train_encoder, train_onehop, train_online]


def ship(run: Run, destination: Path) -> None:
    """The copy is a run folder too. It holds only these stages, with their weights in 16 bits."""
    folders = [stage(run) for stage in STAGES]
    shutil.rmtree(destination, ignore_errors=True)
    for folder in folders:
        shutil.copytree(folder, destination / folder.name, ignore=shutil.ignore_patterns("*.csv"))
    for path in destination.glob("*/*.safetensors"):
        save_file({name: w.half() if w.is_floating_point() else w.clone() for name, w in load_file(path).items()}, path)
    shutil.copyfile(run.folder / "run.json", destination / "run.json")


if __name__ == "__main__":
    ship(Run.open("shipped"), Path(sys.argv[1]))
