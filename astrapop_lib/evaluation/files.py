"""`astrapop evaluate`: the metrics for any system's outputs, with no run folder."""

import pandas as pd

from astrapop_lib.config import Settings
from astrapop_lib.evaluation.casing import copy_casing
from astrapop_lib.evaluation.faithfulness import faithfulness
from astrapop_lib.evaluation.judge import Judge
from astrapop_lib.evaluation.metrics import joint, style_scores_per_job
from astrapop_lib.scorers.entailment import Entailment
from astrapop_lib.scorers.meaning import meaning_similarity


def source_identified(jobs: pd.DataFrame, judge: Judge) -> float:
    """How often a job's outputs are nearer to their source than to any other author in the file.

    The judge knows the source by the very texts that were rewritten, so this is the worst case for privacy.
    """
    sources = [tuple(texts) for texts in jobs["src_texts"]]
    authors = list(dict.fromkeys([*sources, *map(tuple, jobs["tgt_texts"])]))
    nearest = (judge.embed(jobs["transferred"].tolist()) @ judge.embed(authors).T).argmax(1)
    return sum(authors[found] == source for found, source in zip(nearest, sources, strict=True)) / len(jobs)


def evaluate_outputs(jobs: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """A column for the outputs and one for the casing control. The judge is fitted to the jobs' original texts."""
    metrics, originals = settings.metrics, jobs["src_texts"].explode().tolist()
    judge = Judge(list(dict.fromkeys([*originals, *jobs["tgt_texts"].explode()])))
    entailment = Entailment(metrics.entailment_model, settings.precision) if metrics.entailment_sample else None
    control = [
        [copy_casing(text, like) for text in texts] for texts, like in jobs[["src_texts", "tgt_texts"]].to_numpy()
    ]
    tables = {"outputs": jobs, "casing control": jobs.assign(transferred=pd.Series(control, jobs.index))}
    outputs = [text for table in tables.values() for text in table["transferred"].explode()]
    sbert = meaning_similarity(metrics.sbert, settings.precision, originals * len(tables), outputs)
    columns = {}
    for (name, table), cosines in zip(tables.items(), sbert.reshape(len(tables), -1), strict=True):
        scores = style_scores_per_job(judge.embed, table).mean().to_dict()
        scores["sbert"] = cosines.mean()
        scores["joint"] = float(joint(scores["toward"], scores["away"], scores["sbert"]))
        scores["source identified"] = source_identified(table, judge)
        columns[name] = scores | faithfulness(table, entailment if table is jobs else None, metrics.entailment_sample)
    return pd.DataFrame(columns)
