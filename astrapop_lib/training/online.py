"""Online preference optimisation: each round's pairs are sampled from the policy that the last round left."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from astrapop_lib.config import OnlineSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.corpus.twins import load_twins
from astrapop_lib.corpus.words import edits_for
from astrapop_lib.policy.models import Policy, save_adapter
from astrapop_lib.run import Run, stage
from astrapop_lib.scorers.faithful import FaithfulReward
from astrapop_lib.scorers.meaning import Meaning
from astrapop_lib.tasks import policy_requests
from astrapop_lib.teacher.paraphrases import load_paraphrases
from astrapop_lib.training.cpo import cpo_batch_loss
from astrapop_lib.training.dpo import dpo_batch_loss
from astrapop_lib.training.fit import Stats, batched, fit, save_history
from astrapop_lib.training.onehop import train_onehop
from astrapop_lib.training.pairs import Pair, encode_pairs, sample_pairs
from astrapop_lib.training.rollouts import NEEDS, SETTINGS, Reward, load_reward, start_from_sft
from astrapop_lib.training.sft import sft_loss


def best_sample_loss(model: Any, pairs: Sequence[Pair], beta: float) -> tuple[Tensor, Stats]:
    """Distillation: imitate the best sample, and ignore the worst."""
    return sft_loss(model, [pair.chosen for pair in pairs])


LOSSES: dict[str, Callable[..., tuple[Tensor, Stats]]] = {
    "dpo": dpo_batch_loss,
    "cpo": cpo_batch_loss,
    "best": best_sample_loss,
}


def optimise_online(
    policy: Policy, requests: Sequence[Request], reward: Reward, settings: OnlineSettings, seed: int
) -> pd.DataFrame:
    """Sample, rank, train, and go round again. With one round this is the paper's offline recipe."""
    loss, history = partial(LOSSES[settings.loss], beta=settings.beta), []
    for number, fresh in enumerate(batched(requests, -(-len(requests) // settings.rounds))):
        table = sample_pairs(policy, fresh, reward, settings, seed + number)
        batches = batched(encode_pairs(table, policy.prompter, fresh[0].edits), settings.batch)
        steps = fit(f"round {number + 1}", policy.model, loss, batches, dict, settings, seed).dropna()
        history.append(
            steps.assign(round=number + 1, best=table["chosen_reward"].mean(), worst=table["rejected_reward"].mean())
        )
    return pd.concat(history, ignore_index=True)


def distil(
    policy: Policy, requests: Sequence[Request], reward: Reward, settings: OnlineSettings, seed: int
) -> pd.DataFrame:
    """Sample in two hops, then learn to write the best sample straight from the source."""
    table = sample_pairs(policy, requests, reward, settings, seed)
    batches = batched(encode_pairs(table.assign(neutral=table["source"]), policy.prompter), settings.batch)
    return fit("distilling", policy.model, partial(best_sample_loss, beta=0), batches, dict, settings, seed).dropna()


def load_faithful_reward(run: Run, settings: OnlineSettings) -> FaithfulReward:
    meaning = Meaning(run.settings.filters.meaning_model, run.settings.precision)
    return FaithfulReward(load_reward(run), meaning, settings.meaning, settings.faults)


@stage(
    "online", settings=[*SETTINGS, "lora", "filters", "onehop", "online"], needs=[*NEEDS, train_onehop], parallel=True
)
def train_online(run: Run, out: Path) -> None:
    """The last step of the one-hop recipe. Prompts come from the twins as well as from the corpus."""
    settings, seed = run.settings.online, run.settings.seed
    policy = start_from_sft(run, train_onehop.output(run))
    rows = pd.concat([load_paraphrases(run, "train"), load_twins().query("split == 'train'")])
    requests = policy_requests(rows, settings.prompts, run.settings.onehop.exemplars, settings.per_target, seed)
    requests = [request.in_one_hop(edits_for(settings.strength)) for request in requests]
    save_history(optimise_online(policy, requests, load_faithful_reward(run, settings), settings, seed), out)
    save_adapter(policy, out)
