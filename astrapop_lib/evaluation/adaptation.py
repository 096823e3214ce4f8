"""Did training on a small corpus help? The course's held-out authors are rewritten toward its authors to see."""

import itertools
import random
from pathlib import Path

import pandas as pd

from astrapop_lib.corpus.course import course_rows, texts_by_author
from astrapop_lib.corpus.tables import read_csv, read_table, write_csv, write_table
from astrapop_lib.evaluation.judge import Judge
from astrapop_lib.evaluation.results import COLUMNS, result_table, score_jobs
from astrapop_lib.rewrite import STYLE_TEXTS, rewrite_jobs
from astrapop_lib.run import Run, stage
from astrapop_lib.storage import write_json
from astrapop_lib.training.adaptation import load_passages, prepare_passages, shipped_reward, train_adapted

SYSTEMS = {"shipped": "online", "adapted": "adapted"}  # as the tables call them, and as `rewrite` does


def held_out_jobs(own: pd.DataFrame, course: pd.DataFrame, count: int, texts: int, seed: int) -> pd.DataFrame:
    """The rewriter sees an author's training passages. The judges know the author by held-out ones."""
    rng, jobs, shown = random.Random(seed), [], texts_by_author(own[own["split"] == "train"])
    for split in ("valid", "test"):
        targets = {a: t for a, t in texts_by_author(own[own["split"] == split]).items() if a in shown}
        groups = [list(texts_by_author(g).items()) for _, g in course[course["split"] == split].groupby("collection")]
        sources = itertools.chain.from_iterable(zip(*(rng.sample(g, len(g)) for g in groups), strict=False))
        for (source, written), target in zip(itertools.islice(sources, count), itertools.cycle(targets), strict=False):
            names = {"split": split, "test_set": own["collection"].iloc[0], "source": source, "target": target}
            known = {"tgt_texts": targets[target][:STYLE_TEXTS], "exemplars": shown[target][:STYLE_TEXTS]}
            jobs.append(names | known | {"src_texts": written[:texts], "neutral": written[:texts]})
    return pd.DataFrame(jobs)


def pick_adapted(validation: pd.DataFrame) -> str:
    """The new adapter must gain beyond doubt under the reward judge. The independent judge has no say."""
    gain = validation.query("judge == 'reward' and system == 'adapted'")["gain_low"]
    return "adapted" if (gain > 0).any() else "shipped"


@stage("adaptation", settings=["adaptation", "jobs", "metrics"], needs=[prepare_passages, train_adapted])
def evaluate_adaptation(run: Run, out: Path) -> None:
    settings, own, course = run.settings, load_passages(run), course_rows(run.settings.seed)
    jobs = held_out_jobs(own, course, settings.adaptation.jobs, settings.jobs.texts, settings.seed)
    rewriter, tables = Run.read(train_adapted.output(run)), []
    for name, system in SYSTEMS.items():
        done = rewrite_jobs(rewriter, jobs[["src_texts", "exemplars"]].to_numpy().tolist(), system, settings.seed)
        tables.append(jobs.assign(system=name, transferred=pd.Series([[r.text for r in job] for job in done])))
    outputs = pd.concat(tables, ignore_index=True)
    write_table(outputs, out / "rewrites.jsonl")
    judge = Judge(pd.concat([own, course]).query("split == 'train'")["text"].tolist())
    scores = score_jobs(outputs, shipped_reward(run), {own["collection"].iloc[0]: judge}, run)
    scores = scores.assign(target=scores["source"])  # there may be one target, so intervals resample the sources
    for split, rows in scores.groupby("split"):
        write_csv(result_table(rows, settings.metrics.bootstrap, settings.seed, "shipped"), out / f"{split!s}.csv")
    write_json(out / "picked.json", SYSTEMS[pick_adapted(read_csv(out / "valid.csv"))])


def load_adaptation(run: Run, split: str = "test") -> pd.DataFrame:
    return read_csv(evaluate_adaptation.output(run) / f"{split}.csv")[COLUMNS].round(4)


def write_adaptation_results(run: Run) -> pd.DataFrame:
    """As results.csv, unless that is lesson 9's."""
    table = load_adaptation(run)
    write_csv(table, run.folder / ("results_adapted.csv" if run.record("results") else "results.csv"))
    return table


def adaptation_rewrites(run: Run) -> pd.DataFrame:
    """One row per source text, with a column for each system."""
    jobs = read_table(evaluate_adaptation.output(run) / "rewrites.jsonl")
    rows = jobs.explode(["src_texts", "transferred"]).rename(columns={"src_texts": "original"})
    return rows.pivot_table("transferred", ["split", "source", "original"], "system", "first", sort=False).reset_index()
