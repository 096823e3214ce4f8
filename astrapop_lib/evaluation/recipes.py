"""The one-hop recipe against the paper's on the test authors, with one sample and with the best of several."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from astrapop_lib.corpus.course import load_corpus, prepare_corpus
from astrapop_lib.corpus.requests import Request
from astrapop_lib.corpus.tables import read_csv, read_table, write_csv, write_table
from astrapop_lib.corpus.words import edits_for
from astrapop_lib.evaluation.faithfulness import faithfulness
from astrapop_lib.evaluation.judge import fit_judges
from astrapop_lib.evaluation.outputs import SETTINGS, TRANSFERS, load_jobs, paraphrase_jobs, requests_of, with_outputs
from astrapop_lib.evaluation.results import COLUMNS, evaluate, load_scores, result_table, score_jobs
from astrapop_lib.inference import ONE_HOP, adapters_of, write
from astrapop_lib.policy.models import Policy, load_policy
from astrapop_lib.run import Run, Stage, stage
from astrapop_lib.selection import rank
from astrapop_lib.training.encoder import train_encoder
from astrapop_lib.training.fit import batched
from astrapop_lib.training.online import load_faithful_reward, train_online
from astrapop_lib.training.rollouts import load_reward

# The stages that each recipe needs on top of SFT.
TRAINING = {"ppo": ["ppo"], "dpo": ["pairs", "dpo"], "cpo": ["pairs", "cpo"], "online": ["onehop", "online"]}


def asked_of(run: Run, system: str, jobs: pd.DataFrame) -> list[Request]:
    edits = edits_for(run.settings.online.strength)
    return [request.in_one_hop(edits) if system in ONE_HOP else request for request in requests_of(jobs)]


def answer(run: Run, policy: Policy, requests: Sequence[Request], guided: bool = False, luck: int = 2) -> list[str]:
    """One sample for each request. With the default `luck`, the random numbers are those of lesson 8."""
    prompt, settings = policy.prompter.prompt, run.settings
    prompts = [
        replace(prompt(r.neutral, r.exemplars, r.edits), contrast=prompt(r.neutral, r.contrast(), r.edits).shared)
        for r in requests
    ]
    guidance = settings.comparison.guidance * guided
    return [s.text for s in write(policy, prompts, settings.inference.temperature, [settings.seed, luck], guidance)]


def rewriting_stage(name: str, training: Stage, guided: bool, select: Callable[[pd.DataFrame], pd.DataFrame]) -> Stage:
    sections = [*SETTINGS, "online", *(["comparison"] if guided else [])]

    @stage(f"{name}_rewrites", settings=sections, needs=[paraphrase_jobs, training], parallel=True)
    def rewrite_selected(run: Run, out: Path) -> None:
        jobs, policy = select(load_jobs(run)), load_policy(run.settings, adapters_of(run, training.name))
        texts = answer(run, policy, asked_of(run, training.name, jobs), guided)
        write_table(with_outputs(jobs, texts), out / "rewrites.jsonl")

    return rewrite_selected


REWRITES = TRANSFERS | {"online": rewriting_stage("guided", train_online, True, lambda jobs: jobs)}


def rewrites_of(run: Run, source: Stage, split: str) -> pd.DataFrame:
    jobs = read_table(source.output(run) / "rewrites.jsonl")
    return jobs[jobs["split"] == split]


def _best_of_stage(system: str) -> Stage:
    settings = [*SETTINGS, "reward", "filters", "online", "comparison"]

    @stage(f"{system}_best", settings=settings, needs=[REWRITES[system], train_encoder], parallel=True)
    def best_of_n(run: Run, out: Path) -> None:
        """The first of the n samples is the one that the system has written already."""
        jobs, more = rewrites_of(run, REWRITES[system], "test"), run.settings.comparison.best_of - 1
        requests, policy = asked_of(run, system, jobs), load_policy(run.settings, adapters_of(run, system))
        others = batched(
            answer(run, policy, [r for r in requests for _ in range(more)], system in ONE_HOP, luck=3), more
        )
        candidates = [[first, *rest] for first, rest in zip(jobs["transferred"].explode(), others, strict=True)]
        ranked = rank(requests, candidates, load_faithful_reward(run, run.settings.online))
        write_table(with_outputs(jobs, [texts[0] for texts in ranked]), out / "rewrites.jsonl")

    return best_of_n


BEST_OF = {system: _best_of_stage(system) for system in REWRITES}


@stage(
    "comparison",
    settings=["policy", "reward", "metrics", "comparison"],
    needs=[prepare_corpus, train_encoder, evaluate, *REWRITES.values(), *BEST_OF.values()],
)
def compare_recipes(run: Run, out: Path) -> None:
    """A gain is over SFT with as many samples."""
    count, settings = run.settings.comparison.best_of, run.settings.metrics
    sources = {(s, 1): source for s, source in REWRITES.items()} | {(s, count): b for s, b in BEST_OF.items()}
    outputs = {key: rewrites_of(run, source, "test").assign(system=key[0]) for key, source in sources.items()}
    reward, judges, tables = load_reward(run), fit_judges(load_corpus(run)), []
    known = load_scores(run).query("split == 'test' and system in @TRANSFERS.keys()")
    best = pd.concat([outputs[system, count] for system in BEST_OF], ignore_index=True)
    for samples, scores in [
        (1, pd.concat([known, score_jobs(outputs["online", 1], reward, judges, run)])),
        (count, score_jobs(best, reward, judges, run)),
    ]:
        tables.append(result_table(scores, settings.bootstrap, run.settings.seed).assign(samples=samples))
    kept = [
        {"system": system, "samples": samples, "test_set": name, **faithfulness(rows)}
        for (system, samples), jobs in outputs.items()
        for name, rows in jobs.groupby("test_set")
    ]
    write_csv(pd.concat(tables).merge(pd.DataFrame(kept)), out / "test.csv")


def write_comparison(run: Run) -> pd.DataFrame:
    """Put the table in the run folder as results_recipes.csv."""
    table = read_csv(compare_recipes.output(run) / "test.csv")
    table = table[["samples", *COLUMNS, "numbers", "names", "negation", "copying"]].round(4)
    write_csv(table, run.folder / "results_recipes.csv")
    return table


def training_minutes(run: Run) -> dict[str, float]:
    return {system: sum(run.record(s)["seconds"] for s in stages) / 60 for system, stages in TRAINING.items()}
