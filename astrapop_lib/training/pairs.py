"""Preference pairs: sample from the SFT model once, and keep each prompt's best and worst output."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from astrapop_lib.checkpoints import resumable
from astrapop_lib.config import RolloutSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.corpus.tables import read_table, write_table
from astrapop_lib.errors import UserError
from astrapop_lib.policy.models import Policy, load_policy
from astrapop_lib.policy.prompts import Example, Prompter
from astrapop_lib.progress import progress
from astrapop_lib.run import Run, stage
from astrapop_lib.training.fit import batched
from astrapop_lib.training.rollouts import NEEDS, SETTINGS, Reward, load_requests, load_reward, roll_out
from astrapop_lib.training.sft import train_sft


@dataclass(frozen=True)
class Pair:
    chosen: Example
    rejected: Example


def best_and_worst(rewards: Sequence[float]) -> tuple[int, int] | None:
    """Indices of the chosen and the rejected sample; None when the reward cannot tell any apart."""
    chosen, rejected = rewards.index(max(rewards)), rewards.index(min(rewards))
    return None if chosen == rejected else (chosen, rejected)


def sample_pairs(
    policy: Policy, requests: Sequence[Request], reward: Reward, settings: RolloutSettings, seed: int
) -> pd.DataFrame:
    rows, batches = list[dict[str, object]](), batched(requests, max(policy.sampling.rows // settings.samples, 1))
    with progress("pairs", len(batches)) as bar:
        for index, batch in resumable(batches, rows):
            rollout = roll_out(policy, batch, reward, settings, [seed, index])
            groups = batched(rollout.samples, settings.samples)
            for request, samples, rewards in zip(batch, groups, rollout.rewards.tolist(), strict=True):
                if picked := best_and_worst(rewards):
                    row = {name: getattr(request, name) for name in ("source", "neutral", "exemplars")}
                    for side, i in zip(("chosen", "rejected"), picked, strict=True):
                        row |= {side: samples[i].text, f"{side}_ids": samples[i].ids, f"{side}_reward": rewards[i]}
                    rows.append(row)
            bar.update(index + 1 - bar.n)
    if not rows:
        raise UserError(
            "Every prompt's samples had the same reward, so there are no pairs. Check the reward's weights."
        )
    return pd.DataFrame(rows)


@stage("pairs", settings=[*SETTINGS, "pairs"], needs=NEEDS, parallel=True)
def make_pairs(run: Run, out: Path) -> None:
    settings, reward = run.settings.pairs, load_reward(run)
    policy = load_policy(run.settings, [train_sft.output(run)])
    for split, count in [("train", settings.prompts), ("valid", settings.valid_prompts)]:
        requests = load_requests(run, split, count, settings.per_target)
        write_table(sample_pairs(policy, requests, reward, settings, run.settings.seed), out / f"{split}.jsonl")


def pair_table(run: Run, split: str) -> pd.DataFrame:
    return read_table(make_pairs.output(run) / f"{split}.jsonl")


def encode_pairs(table: pd.DataFrame, prompter: Prompter, edits: int | None = None) -> list[Pair]:
    pairs = []
    for row in table.to_dict("records"):
        prompt = prompter.prompt(row["neutral"], row["exemplars"], edits)
        pairs.append(Pair(Example(prompt, tuple(row["chosen_ids"])), Example(prompt, tuple(row["rejected_ids"]))))
    return pairs
