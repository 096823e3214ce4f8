"""What `astrapop run` prints at the end, read from the files that the lessons left."""

import pandas as pd

from astrapop_lib.corpus.course import read_table
from astrapop_lib.run import Run, read_json


def summary(run: Run, samples: int = 2) -> str:
    """The result table, then the first rewrites of each test set: they are not chosen for quality."""
    picked = read_json(run.folder / "results" / "picked.json")
    table = pd.read_csv(run.folder / "results.csv").to_string(index=False, float_format="{:.3f}".format)
    lines = [
        table,
        "",
        f"Picked on validation authors: {picked}. The voices are model-written; the presidents are real.",
    ]
    sft, best = (read_table(run.folder / f"{name}_rewrites" / "rewrites.jsonl") for name in ("sft", picked))
    jobs = best.assign(sft=sft["transferred"]).query("split == 'test'").groupby("test_set").head(samples)
    for job in jobs.to_dict("records"):
        texts = {
            "like": "exemplars",
            "original": "src_texts",
            "neutral": "neutral",
            "sft": "sft",
            picked: "transferred",
        }
        lines += ["", f"{job['source']} -> {job['target']}"]
        lines += [f"  {label:<9}{job[column][0]}" for label, column in texts.items()]
    return "\n".join(lines)
