"""What `astrapop run` prints at the end, read from the files that the lessons left."""

from pathlib import Path

from astrapop_lib.corpus.tables import read_csv, read_table
from astrapop_lib.run import Run
from astrapop_lib.storage import read_json


def _table(path: Path) -> str:
    return read_csv(path).to_string(index=False, float_format="{:.3f}".format)


def adaptation_summary(run: Run) -> str:
    adapted = read_json(run.folder / "adaptation" / "picked.json") == "adapted"
    verdict = "the new adapter" if adapted else "the shipped adapters, since the new one gained nothing clear"
    table = _table(run.folder / ("results_adapted.csv" if run.record("results") else "results.csv"))
    return f"{table}\n\nPicked on validation texts: {verdict}."


def summary(run: Run, samples: int = 2) -> str:
    """The result table, then the first rewrites of each test set: they are not chosen for quality."""
    picked = read_json(run.folder / "results" / "picked.json")
    origin = "" if run.settings.corpus.path else " The voices are model-written; the presidents are real."
    lines = [_table(run.folder / "results.csv"), "", f"Picked on validation authors: {picked}.{origin}"]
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
