"""Run the course once per seed with papermill, and gather the result tables.

    python examples/sweep_seeds.py --profile smoke --seeds 0 1 2

Lesson 9 computes every stage that it needs, so it is the only notebook to run. A second call reuses finished stages.
"""

import argparse
from pathlib import Path

import pandas as pd
import papermill

from astrapop_lib.corpus.tables import read_csv, write_csv
from astrapop_lib.pipeline import lesson_files


def run_seed(seed: int, profile: str, corpus: str, folder: Path) -> pd.DataFrame:
    run_dir = folder / f"seed-{seed}"
    parameters = {"profile": profile, "run_dir": str(run_dir), "seed": seed, "overrides": {"corpus.path": corpus}}
    papermill.execute_notebook(lesson_files()[9], folder / f"seed-{seed}.ipynb", parameters, progress_bar=False)
    return read_csv(run_dir / "results.csv").assign(seed=seed)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the course once per seed, and gather the result tables.")
    parser.add_argument("--profile", default="laptop")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--corpus", default="", help="your own corpus, of 20 authors or more")
    parser.add_argument("--out", type=Path, default=Path("runs/sweep"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    results = pd.concat(run_seed(seed, args.profile, args.corpus, args.out) for seed in args.seeds)
    write_csv(results, args.out / "results.csv")
    joint = results.query("judge == 'independent'").groupby(["test_set", "system"], sort=False)["joint"]
    print(joint.agg(["mean", "std"]).round(3))


if __name__ == "__main__":
    main()
