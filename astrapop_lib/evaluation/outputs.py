"""Stages that rewrite the validation and test authors' texts: paraphrased once, then transferred by each system."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from astrapop_lib.corpus.course import load_corpus, prepare_corpus
from astrapop_lib.corpus.requests import Request
from astrapop_lib.corpus.tables import read_table, write_table
from astrapop_lib.inference import paraphrase, transfer
from astrapop_lib.run import Run, Stage, stage
from astrapop_lib.tasks import evaluation_jobs
from astrapop_lib.training.cpo import train_cpo
from astrapop_lib.training.dpo import train_dpo
from astrapop_lib.training.ppo import train_ppo
from astrapop_lib.training.sft import train_paraphraser, train_sft

SETTINGS = ["policy", "sampling", "inference"]


@stage("jobs", settings=[*SETTINGS, "jobs"], needs=[prepare_corpus, train_paraphraser], parallel=True)
def paraphrase_jobs(run: Run, out: Path) -> None:
    """Pair the held-out authors, and paraphrase the source texts. The teacher's paraphrases are not used."""
    settings, corpus = run.settings, load_corpus(run)
    jobs = [
        {"split": split, **asdict(job)}
        for split, count in [("valid", settings.jobs.valid), ("test", settings.jobs.test)]
        for job in evaluation_jobs(
            corpus[corpus["split"] == split], count, settings.jobs.texts, settings.policy.exemplars, settings.seed
        )
    ]
    texts = list(dict.fromkeys(text for job in jobs for text in job["src_texts"]))
    neutral = {text: output.text for text, output in zip(texts, paraphrase(run, texts, settings.seed), strict=True)}
    rows = [job | {"neutral": [neutral[text] for text in job["src_texts"]]} for job in jobs]
    write_table(pd.DataFrame(rows), out / "jobs.jsonl")


def load_jobs(run: Run) -> pd.DataFrame:
    return read_table(paraphrase_jobs.output(run) / "jobs.jsonl")


def requests_of(jobs: pd.DataFrame) -> list[Request]:
    """One for each source text, in order."""
    return [
        Request(text, neutral, tuple(job["exemplars"]), tuple(job["src_texts"]), tuple(job["tgt_texts"]))
        for job in jobs.to_dict("records")
        for text, neutral in zip(job["src_texts"], job["neutral"], strict=True)
    ]


def with_outputs(jobs: pd.DataFrame, texts: Sequence[str]) -> pd.DataFrame:
    """The jobs, with one of `texts` for each source text in `transferred`."""
    return jobs.assign(transferred=pd.Series(texts, index=jobs["src_texts"].explode().index).groupby(level=0).agg(list))


def _transfer_stage(training: Stage) -> Stage:
    @stage(f"{training.name}_rewrites", settings=SETTINGS, needs=[paraphrase_jobs, train_sft, training], parallel=True)
    def transfer_jobs(run: Run, out: Path) -> None:
        jobs = load_jobs(run)
        rows = jobs[["neutral", "exemplars"]].explode("neutral")
        outputs = transfer(run, training.name, rows["neutral"].tolist(), rows["exemplars"].tolist(), run.settings.seed)
        write_table(with_outputs(jobs, [output.text for output in outputs]), out / "rewrites.jsonl")

    return transfer_jobs


TRANSFERS = {training.name: _transfer_stage(training) for training in (train_sft, train_ppo, train_dpo, train_cpo)}


def load_outputs(run: Run) -> dict[str, pd.DataFrame]:
    """The jobs with each system's `transferred` texts, after three controls that need no transfer model."""
    jobs = load_jobs(run)
    borrowed = [(tgt * len(src))[: len(src)] for src, tgt in zip(jobs["src_texts"], jobs["tgt_texts"], strict=True)]
    controls = {"copy": jobs["src_texts"], "copy-target": pd.Series(borrowed), "paraphrase": jobs["neutral"]}
    systems = {name: read_table(rewrites.output(run) / "rewrites.jsonl") for name, rewrites in TRANSFERS.items()}
    return {name: jobs.assign(transferred=texts) for name, texts in controls.items()} | systems


def side_by_side(run: Run) -> pd.DataFrame:
    """One row per source text, with a column for the paraphrase and for each system."""
    outputs = load_outputs(run)
    columns = {"original": "copy", "paraphrase": "paraphrase"} | {name: name for name in TRANSFERS}
    table = outputs["copy"][["split", "test_set", "source", "target", "exemplars"]]
    table = table.assign(**{column: outputs[name]["transferred"] for column, name in columns.items()})
    return table.explode(list(columns), ignore_index=True)
