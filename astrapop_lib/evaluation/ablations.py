"""Short runs that each change one thing about preference optimisation, scored on validation authors.

They use one collection, the voices if there are two, since so short a run shows nothing on the presidents.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from astrapop_lib.config import OnlineSettings
from astrapop_lib.corpus.course import load_corpus, prepare_corpus
from astrapop_lib.corpus.requests import Request
from astrapop_lib.corpus.tables import read_csv, write_csv, write_table
from astrapop_lib.evaluation.faithfulness import faithfulness
from astrapop_lib.evaluation.judge import fit_judges
from astrapop_lib.evaluation.outputs import SETTINGS, load_jobs, paraphrase_jobs, requests_of, with_outputs
from astrapop_lib.evaluation.recipes import REWRITES, answer, rewrites_of, rewriting_stage
from astrapop_lib.evaluation.results import result_table, score_jobs
from astrapop_lib.policy.models import Policy
from astrapop_lib.run import Run, Stage, stage
from astrapop_lib.tasks import policy_requests
from astrapop_lib.teacher.paraphrases import load_paraphrases
from astrapop_lib.training import rollouts
from astrapop_lib.training.encoder import train_encoder
from astrapop_lib.training.fit import save_history
from astrapop_lib.training.grpo import optimise_grpo
from astrapop_lib.training.hacking import tempt
from astrapop_lib.training.onehop import train_onehop
from astrapop_lib.training.online import distil, load_faithful_reward, optimise_online, train_online
from astrapop_lib.training.sft import train_sft

Optimise = Callable[[Policy, Sequence[Request], rollouts.Reward, OnlineSettings, int], pd.DataFrame]

STYLE_ONLY = {"meaning": 0.0, "faults": 0.0}
# Each variant's method, and its changes to the `ablation` settings.
VARIANTS: dict[str, tuple[Optimise, dict[str, Any]]] = {
    "offline-cpo": (optimise_online, STYLE_ONLY | {"rounds": 1}),
    "online-cpo": (optimise_online, STYLE_ONLY),
    "online-dpo": (optimise_online, STYLE_ONLY | {"loss": "dpo"}),
    "grpo": (optimise_grpo, STYLE_ONLY),
    "hacked": (tempt, STYLE_ONLY | {"samples": 2, "epochs": 2}),
    "with-meaning": (optimise_online, {}),
    "distilled": (distil, {}),
}


def _last(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows[rows[column] == rows[column].max()]


def _tried_on(jobs: pd.DataFrame) -> pd.DataFrame:
    return _last(jobs[jobs["split"] == "valid"], "test_set")


def _variant_stage(name: str, optimise: Optimise, changes: dict[str, Any]) -> Stage:
    sections = [*SETTINGS, *rollouts.SETTINGS, "lora", "filters", "ablation"]

    @stage(f"ablation_{name}", settings=sections, needs=[*rollouts.NEEDS, paraphrase_jobs])
    def try_variant(run: Run, out: Path) -> None:
        settings, seed = run.settings.ablation.model_copy(update=changes), run.settings.seed
        policy = rollouts.start_from_sft(run)
        rows = _last(load_paraphrases(run, "train"), "collection")
        requests = policy_requests(rows, settings.prompts, run.settings.policy.exemplars, settings.per_target, seed)
        save_history(optimise(policy, requests, load_faithful_reward(run, settings), settings, seed), out)
        jobs = _tried_on(load_jobs(run))
        asked = [request.in_one_hop() if optimise is distil else request for request in requests_of(jobs)]
        write_table(with_outputs(jobs, answer(run, policy, asked)), out / "rewrites.jsonl")

    return try_variant


TRIED = {
    "sft": REWRITES["sft"],
    **{name: _variant_stage(name, *variant) for name, variant in VARIANTS.items()},
    "onehop": rewriting_stage("onehop", train_onehop, False, _tried_on),
    "online": rewriting_stage("online", train_online, False, _tried_on),
    "online-guided": REWRITES["online"],
    "sft-guided": rewriting_stage("sft_guided", train_sft, True, _tried_on),
}


@stage("ablations", settings=["policy", "reward", "metrics"], needs=[prepare_corpus, train_encoder, *TRIED.values()])
def score_ablations(run: Run, out: Path) -> None:
    tables = [_tried_on(rewrites_of(run, source, "valid")).assign(system=name) for name, source in TRIED.items()]
    jobs = pd.concat(tables, ignore_index=True)
    scores = score_jobs(jobs, rollouts.load_reward(run), fit_judges(load_corpus(run)), run)
    kept = [{"system": a, "test_set": b, **faithfulness(rows)} for (a, b), rows in jobs.groupby(["system", "test_set"])]
    table = result_table(scores, run.settings.metrics.bootstrap, run.settings.seed)
    write_csv(table.merge(pd.DataFrame(kept)), out / "valid.csv")


def load_ablations(run: Run) -> pd.DataFrame:
    return read_csv(score_ablations.output(run) / "valid.csv")


def ablation_rewrites(run: Run) -> pd.DataFrame:
    """One row per source text, with a column for each variant."""
    outputs = {name: _tried_on(rewrites_of(run, source, "valid")) for name, source in TRIED.items()}
    jobs = outputs["sft"].rename(columns={"src_texts": "original"})
    jobs = jobs.assign(**{name: table["transferred"].to_numpy() for name, table in outputs.items()})
    return jobs.assign(**{"one exemplar": jobs["exemplars"].str[0]}).explode(["original", *TRIED], ignore_index=True)
