"""Short runs that each change one thing about preference optimisation, scored on the validation authors."""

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
from astrapop_lib.evaluation.recipes import REWRITES, answer, asked_of, rewrites_of
from astrapop_lib.evaluation.results import result_table, score_jobs
from astrapop_lib.inference import adapters_of
from astrapop_lib.policy.models import Policy, load_policy
from astrapop_lib.run import Run, Stage, stage
from astrapop_lib.training import rollouts
from astrapop_lib.training.encoder import train_encoder
from astrapop_lib.training.fit import save_history
from astrapop_lib.training.grpo import optimise_grpo
from astrapop_lib.training.onehop import train_onehop
from astrapop_lib.training.online import distil, load_faithful_reward, optimise_online

Optimise = Callable[[Policy, Sequence[Request], rollouts.Reward, OnlineSettings, int], pd.DataFrame]

STYLE_ONLY = {"meaning": 0.0, "faults": 0.0}
# Each variant's method, and its changes to the `ablation` settings.
VARIANTS: dict[str, tuple[Optimise, dict[str, Any]]] = {
    "offline-cpo": (optimise_online, STYLE_ONLY | {"rounds": 1}),
    "online-cpo": (optimise_online, STYLE_ONLY),
    "online-dpo": (optimise_online, STYLE_ONLY | {"loss": "dpo"}),
    "grpo": (optimise_grpo, STYLE_ONLY),
    "hacked": (optimise_online, STYLE_ONLY | {"loss": "dpo", "beta": 0.02, "rate": 3e-3}),
    "with-meaning": (optimise_online, {}),
    "distilled": (distil, {}),
}


def _valid_jobs(run: Run) -> pd.DataFrame:
    return load_jobs(run).query("split == 'valid'")


def _variant_stage(name: str, optimise: Optimise, changes: dict[str, Any]) -> Stage:
    sections = [*SETTINGS, *rollouts.SETTINGS, "lora", "filters", "ablation"]

    @stage(f"ablation_{name}", settings=sections, needs=[*rollouts.NEEDS, paraphrase_jobs])
    def try_variant(run: Run, out: Path) -> None:
        settings, policy = run.settings.ablation.model_copy(update=changes), rollouts.start_from_sft(run)
        requests = rollouts.load_requests(run, "train", settings.prompts, settings.per_target)
        save_history(optimise(policy, requests, load_faithful_reward(run, settings), settings, run.settings.seed), out)
        jobs = _valid_jobs(run)
        asked = [request.in_one_hop() if optimise is distil else request for request in requests_of(jobs)]
        write_table(with_outputs(jobs, answer(run, policy, asked)), out / "rewrites.jsonl")

    return try_variant


@stage("onehop_rewrites", settings=[*SETTINGS, "online"], needs=[paraphrase_jobs, train_onehop])
def try_onehop(run: Run, out: Path) -> None:
    jobs, policy = _valid_jobs(run), load_policy(run.settings, adapters_of(run, "onehop"))
    write_table(with_outputs(jobs, answer(run, policy, asked_of(run, "onehop", jobs))), out / "rewrites.jsonl")


TRIED = (
    {"sft": REWRITES["sft"]}
    | {name: _variant_stage(name, *variant) for name, variant in VARIANTS.items()}
    | {"onehop": try_onehop, "online": REWRITES["online"]}
)


@stage("ablations", settings=["policy", "reward", "metrics"], needs=[prepare_corpus, train_encoder, *TRIED.values()])
def score_ablations(run: Run, out: Path) -> None:
    tables = [rewrites_of(run, source, "valid").assign(system=name) for name, source in TRIED.items()]
    jobs = pd.concat(tables, ignore_index=True)
    scores = score_jobs(jobs, rollouts.load_reward(run), fit_judges(load_corpus(run)), run)
    kept = [{"system": a, "test_set": b, **faithfulness(rows)} for (a, b), rows in jobs.groupby(["system", "test_set"])]
    table = result_table(scores, run.settings.metrics.bootstrap, run.settings.seed)
    write_csv(table.merge(pd.DataFrame(kept)), out / "valid.csv")


def load_ablations(run: Run) -> pd.DataFrame:
    return read_csv(score_ablations.output(run) / "valid.csv")
