"""What PPO, DPO and CPO share: the starting policy, the reward, scored samples, and a watch on their health."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from astrapop_lib import parallel
from astrapop_lib.config import RolloutSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.corpus.tables import read_csv
from astrapop_lib.policy.models import Policy, load_policy, load_prompter, with_new_adapter
from astrapop_lib.policy.prompts import Example
from astrapop_lib.policy.sampling import Sample, sample
from astrapop_lib.run import Run
from astrapop_lib.scorers.reward import StyleReward
from astrapop_lib.tasks import policy_requests
from astrapop_lib.teacher.paraphrases import collect_paraphrases, load_paraphrases
from astrapop_lib.training.encoder import load_encoder, require_better_than_chance, train_encoder
from astrapop_lib.training.fit import Stats
from astrapop_lib.training.sft import train_sft

Reward = Callable[[Sequence[Request], Sequence[str]], Sequence[float]]

NEEDS = [collect_paraphrases, train_sft, train_encoder]
SETTINGS = ["policy", "sampling", "reward"]
TRAINING_SETTINGS = [*SETTINGS, "lora", "monitor"]


def start_from_sft(run: Run, *further: Path) -> Policy:
    """SFT and any further adapters merged into the weights, under a new one. With that off, it is the reference."""
    lora = run.settings.lora.model_copy(update={"dropout": 0.0})
    return with_new_adapter(load_policy(run.settings, [train_sft.output(run), *further]), lora, lora.skip)


def load_reward(run: Run) -> StyleReward:
    """Refuses an encoder that did no better than chance on the validation authors."""
    require_better_than_chance(read_csv(train_encoder.output(run) / "recall.csv"), run.settings.encoder.min_lift)
    return StyleReward(load_encoder(run), load_prompter(run.settings.policy), run.settings.reward)


def load_requests(run: Run, split: str, count: int, per_target: int) -> list[Request]:
    rows = load_paraphrases(run, split)
    return policy_requests(rows, count, run.settings.policy.exemplars, per_target, run.settings.seed)


@dataclass(frozen=True)
class Rollout:
    """Several outputs for each request. The lists are flat; `rewards` is (requests, samples)."""

    examples: list[Example]
    samples: list[Sample]
    rewards: NDArray[np.float64]


def roll_out(
    policy: Policy, requests: Sequence[Request], reward: Reward, settings: RolloutSettings, seed: int | Sequence[int]
) -> Rollout:
    """Sample, then score. Training uses the very ids that were sampled, not the text tokenised again."""
    prompts = [policy.prompter.prompt(request.neutral, request.exemplars, request.edits) for request in requests]
    prompts = [prompt for prompt in prompts for _ in range(settings.samples)]
    samples = sample(policy, prompts, settings.temperature, seed)
    asked = [request for request in requests for _ in range(settings.samples)]
    rewards = parallel.map_parts(
        lambda rows: list(reward([asked[i] for i in rows], [samples[i].text for i in rows])), range(len(samples))
    )
    examples = [Example(prompt, output.ids) for prompt, output in zip(prompts, samples, strict=True)]
    return Rollout(examples, samples, np.reshape(rewards, (len(requests), settings.samples)))


def repetition(text: str) -> float:
    """The share of a text's word pairs that have occurred in it before."""
    words = text.lower().split()
    pairs = list(zip(words, words[1:], strict=False))
    return 1 - len(set(pairs)) / len(pairs) if pairs else 0.0


def make_monitor(run: Run, policy: Policy, reward: Reward) -> Callable[[], Stats]:
    """A function that rewrites the same validation prompts, with the same random numbers, whenever it is called."""
    requests = load_requests(run, "valid", run.settings.monitor.prompts, per_target=4)
    once = RolloutSettings(samples=1, temperature=run.settings.monitor.temperature)

    def monitor() -> Stats:
        rollout = roll_out(policy, requests, reward, once, run.settings.seed)
        return {
            "reward": float(rollout.rewards.mean()),
            "length": float(np.mean([len(s.ids) for s in rollout.samples])),
            "stop rate": float(np.mean([s.stopped for s in rollout.samples])),
            "repetition": float(np.mean([repetition(s.text) for s in rollout.samples])),
        }

    return monitor
