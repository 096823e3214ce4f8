"""`make bench`: run each stage of each arm in a process of its own, and report."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

COMPARED = ["sft", "sampling", "dpo", "cpo", "rewrite"]
OURS_ONLY = ["ppo", "reward"]
CASES = ["short", "long"]
OFFLINE = {"HF_HUB_OFFLINE": "1", "USE_HUB_KERNELS": "0"}  # no time on the network, no telemetry, no remote code
Results = dict[str, dict[str, Any]]  # stage -> arm -> what `measure` returned


def run_arm(arm: str, stage: str, folder: Path) -> Any:
    """None if the stock arm does not fit the GPU."""
    print(f"{stage}: {arm}", file=sys.stderr, flush=True)
    result = folder / f"{stage}-{arm}.json"
    done = subprocess.run(
        [sys.executable, "-m", f"benchmarks.{arm}", stage, folder / "work.json", result],
        env=os.environ | OFFLINE,
        capture_output=True, encoding="utf-8",
    )  # fmt: skip
    if done.returncode and arm == "stock" and "OutOfMemoryError" in done.stderr:
        return None
    if done.returncode:
        sys.exit(f"{done.stderr}\nThe {arm} arm failed in {stage}, with status {done.returncode}.")
    return json.loads(result.read_bytes())


def _total(arm: Any, name: str) -> float:
    return sum(arm[case][name] for case in CASES)


def summary(results: Results) -> dict[str, dict[str, float | None]]:
    """What bench.json holds. A stage's time is that of its short and its long texts together."""
    return {
        stage: {f"{name}_s": arm and _total(arm, "seconds") for name, arm in results[stage].items()}
        | {f"{name}_peak_mb": arm and arm["peak_mb"] for name, arm in results[stage].items()}
        for stage in COMPARED
    }


def table(results: Results) -> pd.DataFrame:
    rows: dict[str, dict[str, float]] = {}
    for stage, arms in results.items():
        row = rows[stage] = {}
        for name, arm in ((name, arm) for name, arm in arms.items() if arm):
            seconds, tokens = _total(arm, "seconds"), _total(arm, "tokens")
            row |= {f"{name} s": seconds, f"{name} tokens/s": tokens / seconds, f"{name} MB": arm["peak_mb"]}
        if arms.get("stock"):
            row["ratio"] = row["stock s"] / row["ours s"]
            row |= {case: arms["stock"][case]["seconds"] / arms["ours"][case]["seconds"] for case in CASES}
    sizes = [f"{name} {unit}" for unit in ("tokens/s", "MB") for name in ("stock", "ours")]
    return pd.DataFrame(rows).T.reindex(columns=["stock s", "ours s", "ratio", *CASES, *sizes])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time astrapop beside the stock recipe.")
    parser.add_argument("--profile", default="laptop")
    parser.add_argument(
        "--random", choices=["llama-2-7b", "smollm2-1.7b", "tiny"], help="check every stage, on a model of this shape"
    )
    parser.add_argument("-p", dest="overrides", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"))
    args = parser.parse_args()
    overrides = {name: yaml.safe_load(value) for name, value in args.overrides}
    # A run folder remembers its overrides, so each set of options has its own.
    options = [args.profile, *filter(None, [args.random]), *(f"{name}={value}" for name, value in overrides.items())]
    name = "bench" if options == ["laptop"] else "-".join(["bench", *options]).replace("/", "_")
    folder, request = Path("runs") / name, json.dumps([args.profile, args.random, overrides])
    if status := subprocess.run([sys.executable, "-m", "benchmarks.prepare", folder, request]).returncode:
        sys.exit(status)
    results = {stage: {arm: run_arm(arm, stage, folder) for arm in ("stock", "ours")} for stage in COMPARED}
    results |= {stage: {"ours": run_arm("ours", stage, folder)} for stage in OURS_ONLY}
    (folder.parent / f"{name}.json").write_text(json.dumps(summary(results), indent=1), encoding="utf-8")
    found = table(results)
    print(found.to_string(float_format="{:,.1f}".format, na_rep="-"))
    if ratios := found["ratio"].dropna().tolist():
        print(f"\nGeometric mean of {len(ratios)} ratios: {statistics.geometric_mean(ratios):.1f}")
    if len(ratios) < len(COMPARED):
        print("Where a ratio is missing, the stock arm ran out of GPU memory.")


if __name__ == "__main__":
    main()
