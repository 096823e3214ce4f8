"""Score every system on every pair of authors, and gather the scores into the result table."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from astrapop_lib.corpus.course import load_corpus, prepare_corpus
from astrapop_lib.corpus.tables import read_csv, read_table, write_csv, write_table
from astrapop_lib.evaluation.judge import Judge, fit_judges
from astrapop_lib.evaluation.metrics import joint, style_scores_per_job
from astrapop_lib.evaluation.outputs import TRANSFERS, load_outputs, paraphrase_jobs, requests_of
from astrapop_lib.evaluation.significance import mean_of, paired_bootstrap, resampled_t_test
from astrapop_lib.inference import OPTIMISED
from astrapop_lib.progress import progress
from astrapop_lib.run import Run, stage
from astrapop_lib.scorers.meaning import meaning_similarity
from astrapop_lib.scorers.reward import StyleReward
from astrapop_lib.storage import write_json
from astrapop_lib.training.encoder import train_encoder
from astrapop_lib.training.rollouts import load_reward

COLUMNS = ["test_set", "system", "judge", "toward", "away", "sbert", "joint", "confusion", "gain_low", "gain_high"]


def _mean_per_job(jobs: pd.DataFrame, values: object) -> "pd.Series[float]":
    return pd.Series(np.asarray(values), index=jobs["src_texts"].explode().index).groupby(level=0).mean()


def score_jobs(jobs: pd.DataFrame, reward: StyleReward, judges: Mapping[str, Judge], run: Run) -> pd.DataFrame:
    """A row per job and judge. `jobs` has the outputs of any number of systems, named in its `system` column."""
    requests, outputs = requests_of(jobs), jobs["transferred"].explode().tolist()
    sbert = meaning_similarity(
        run.settings.metrics.sbert, run.settings.precision, [r.source for r in requests], outputs
    )
    jobs = jobs.assign(sbert=_mean_per_job(jobs, sbert), reward=_mean_per_job(jobs, reward(requests, outputs)))
    tables = []
    with progress("judging", len(jobs)) as bar:
        for name, group in jobs.groupby("test_set"):
            for judge, embed in [("reward", reward.embed), ("independent", judges[str(name)].embed)]:
                labels = group[["split", "test_set", "system", "source", "target", "sbert", "reward"]]
                tables.append(labels.assign(judge=judge).join(style_scores_per_job(embed, group)))
            bar.update(len(group))
    return pd.concat(tables, ignore_index=True)


def _against(scores: pd.DataFrame, baseline: str) -> Iterator[tuple[dict[str, object], pd.DataFrame, pd.DataFrame]]:
    """Each system's scores beside the baseline's. Pairs of authors whom a judge cannot tell apart are left out."""
    for (test_set, judge), group in scores.dropna().groupby(["test_set", "judge"]):
        for system, own in group.groupby("system", sort=False):
            yield {"test_set": test_set, "system": system, "judge": judge}, own, group[group["system"] == baseline]


def result_table(scores: pd.DataFrame, resamples: int, seed: int, baseline: str = "sft") -> pd.DataFrame:
    """One split's means, with the interval of the gain in joint over the baseline and every other test of that gain."""
    rows = []
    for labels, own, base in _against(scores, baseline):
        row = labels | {name: own[name].mean() for name in ("toward", "away", "sbert", "confusion", "reward")}
        row["joint"] = float(joint(*(own[name].mean() for name in ("toward", "away", "sbert"))))
        row["gain_low"], row["gain_high"] = paired_bootstrap(own, base, resamples, seed)
        row["reward_gain_low"], row["reward_gain_high"] = paired_bootstrap(
            own, base, resamples, seed, mean_of("reward")
        )
        row["t"], row["p"] = resampled_t_test(own, base, seed)
        rows.append(row | {"pairs": len(own)})
    return pd.DataFrame(rows)


def pick_system(validation: pd.DataFrame, max_sbert_drop: float) -> str:
    """Of the systems that keep nearly SFT's meaning in every collection, the one with the best mean joint.

    The reward model is the judge here, so that the independent judge has had no say in the choice.
    """
    table = validation[validation["judge"] == "reward"].pivot(index="system", columns="test_set")
    sbert = table["sbert"]
    worst_drop = (sbert.loc["sft"] - sbert.loc[list(OPTIMISED)]).max(axis=1)
    faithful = worst_drop.index[worst_drop <= max(max_sbert_drop, worst_drop.min())]
    return str(table["joint"].loc[faithful].mean(axis=1).idxmax())


@stage(
    "results",
    settings=["policy", "reward", "metrics"],
    needs=[prepare_corpus, train_encoder, paraphrase_jobs, *TRANSFERS.values()],
)
def evaluate(run: Run, out: Path) -> None:
    settings = run.settings.metrics
    jobs = pd.concat([table.assign(system=name) for name, table in load_outputs(run).items()], ignore_index=True)
    scores = score_jobs(jobs, load_reward(run), fit_judges(load_corpus(run)), run)
    write_table(scores, out / "scores.jsonl")
    tables = {
        split: result_table(rows, settings.bootstrap, run.settings.seed) for split, rows in scores.groupby("split")
    }
    for split, table in tables.items():
        write_csv(table, out / f"{split!s}.csv")
    write_json(out / "picked.json", pick_system(tables["valid"], settings.max_sbert_drop))


def load_scores(run: Run) -> pd.DataFrame:
    return read_table(evaluate.output(run) / "scores.jsonl")


def load_results(run: Run, split: str = "test") -> pd.DataFrame:
    return read_csv(evaluate.output(run) / f"{split}.csv")


def write_results(run: Run) -> pd.DataFrame:
    """Put the test authors' table in the run folder as results.csv."""
    table = load_results(run)[COLUMNS].round(4)
    write_csv(table, run.folder / "results.csv")
    return table
