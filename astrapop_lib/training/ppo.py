"""Proximal policy optimisation (Schulman et al., 2017).

Departs from the paper when `ppo.samples` is above 1: each reward is measured against the mean of its
prompt's samples. A value head needs thousands of updates to learn which prompts are easy; the mean knows at once.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from astrapop_lib.checkpoints import resumable
from astrapop_lib.config import PpoSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.policy.logprobs import Scored, score_completions
from astrapop_lib.policy.models import Policy, save_adapter
from astrapop_lib.policy.prompts import Example
from astrapop_lib.progress import progress
from astrapop_lib.run import Run, stage
from astrapop_lib.training import ppo_math, rollouts
from astrapop_lib.training.fit import Stats, apply_gradients, batched, check_steps, save_history, trained_parameters


class ValueHead(nn.Module):
    """Predicts the reward still to come from the policy's last hidden state. It starts by predicting zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.zeros(()))

    def forward(self, hidden: Tensor) -> Tensor:
        return F.layer_norm(hidden, self.weight.shape) @ self.weight + self.bias


@dataclass(frozen=True)
class Experience:
    """A minibatch of outputs, as the policy that sampled them saw them."""

    examples: list[Example]
    old: Scored
    kl: Tensor  # per output
    advantages: Tensor
    returns: Tensor


class Ppo:
    def __init__(self, policy: Policy, reward: rollouts.Reward, settings: PpoSettings, seed: int) -> None:
        self.policy, self.reward, self.settings, self.rng = policy, reward, settings, random.Random(seed)
        self.value_head = ValueHead(policy.model.config.hidden_size).to(policy.model.device)
        weights = [*trained_parameters(policy.model), *self.value_head.parameters()]
        self.optimizer = torch.optim.Adam(weights, settings.rate, fused=True)
        policy.model.train()  # checkpointing needs it, and there is no dropout
        self.scale, self.kl_weight = ppo_math.RunningScale(), settings.kl_weight

    def score(self, examples: list[Example]) -> Scored:
        return score_completions(self.policy.model, examples, self.settings.temperature, self.value_head)

    def standardise(self, rewards: Tensor) -> Tensor:
        """From (prompts, samples) to one clipped score per output."""
        if rewards.shape[1] > 1:
            rewards = rewards - rewards.mean(1, keepdim=True)
        return self.scale(rewards.flatten()).clamp(-self.settings.score_clip, self.settings.score_clip)

    @torch.no_grad()
    def appraise(self, examples: list[Example], scores: Tensor) -> Experience:
        """Turn each output's score into an advantage for each of its tokens."""
        old = self.score(examples)
        with self.policy.model.disable_adapter():
            reference = self.score(examples).logprobs
        rewards = ppo_math.token_rewards(scores, old.logprobs, reference, old.mask, self.kl_weight)
        advantages = ppo_math.gae(rewards, old.values, old.mask, self.settings.gamma, self.settings.lam)
        kl = (old.logprobs - reference).sum(1)
        return Experience(examples, old, kl, advantages, advantages + old.values)

    def update(self, batch: Experience) -> Stats:
        """One gradient step on one minibatch."""
        new, old, settings = self.score(batch.examples), batch.old, self.settings
        policy_loss = ppo_math.policy_loss(new.logprobs, old.logprobs, batch.advantages, old.mask, settings.clip)
        value_loss = ppo_math.value_loss(new.values, old.values, batch.returns, old.mask, settings.value_clip)
        (policy_loss + settings.value_weight * value_loss).backward()
        apply_gradients(self.optimizer)
        moved = ((new.logprobs - old.logprobs).exp() - 1).abs() > settings.clip
        return {"value loss": value_loss.item(), "clipped": ppo_math.masked_mean(moved, old.mask).item()}

    def step(self, requests: Sequence[Request]) -> Stats:
        """Sample, score, learn from those samples, and adapt the KL weight."""
        settings = self.settings
        rollout = rollouts.roll_out(self.policy, requests, self.reward, settings, self.rng.getrandbits(32))
        scores = self.standardise(torch.tensor(rollout.rewards)).float().to(self.policy.model.device)
        parts = zip(batched(rollout.examples, settings.minibatch), scores.split(settings.minibatch), strict=True)
        batches = [self.appraise(examples, part) for examples, part in parts]
        whitened = ppo_math.whiten([b.advantages for b in batches], [b.old.mask for b in batches])
        batches = [replace(batch, advantages=part) for batch, part in zip(batches, whitened, strict=True)]
        updates = [self.update(b) for _ in range(settings.passes) for b in self.rng.sample(batches, len(batches))]
        kl = torch.cat([batch.kl for batch in batches]).mean().item()
        stats = {"reward": rollout.rewards.mean().item(), "kl": kl, "kl weight": self.kl_weight}
        self.kl_weight = ppo_math.adapt_kl_weight(
            self.kl_weight, kl, settings.kl_target, len(scores), settings.kl_horizon
        )
        return stats | {name: sum(u[name] for u in updates) / len(updates) for name in updates[0]}

    def state_dict(self) -> dict[str, Any]:
        return {"scale": asdict(self.scale), "kl_weight": self.kl_weight}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.scale, self.kl_weight = ppo_math.RunningScale(**state["scale"]), state["kl_weight"]

    def train(self, requests: Sequence[Request], validate: Callable[[], Stats]) -> pd.DataFrame:
        """Returns a row per rollout and per validation."""
        batches = batched(requests, self.settings.batch) * self.settings.epochs
        checks = check_steps(len(batches), self.settings.checks * self.settings.epochs)
        with progress("ppo", len(batches)) as bar:
            history: list[dict[str, Any]] = [{"split": "valid", "step": 0, **validate()}]
            changing = self.policy.model, self.value_head, self.optimizer, self.rng, self, history
            for step, batch in resumable(batches, *changing):
                if self.settings.decay:
                    self.optimizer.param_groups[0]["lr"] = self.settings.rate * (1 - step / len(batches))
                history.append({"split": "train", "step": step, **self.step(batch)})
                if step + 1 in checks:
                    history.append({"split": "valid", "step": step + 1, **validate()})
                bar.update(step + 1 - bar.n)
        return pd.DataFrame(history)


@stage("ppo", settings=[*rollouts.TRAINING_SETTINGS, "ppo"], needs=rollouts.NEEDS, parallel=True)
def train_ppo(run: Run, out: Path) -> None:
    settings, policy, reward = run.settings.ppo, rollouts.start_from_sft(run), rollouts.load_reward(run)
    requests = rollouts.load_requests(run, "train", settings.prompts, settings.per_target)
    history = Ppo(policy, reward, settings, run.settings.seed).train(
        requests, rollouts.make_monitor(run, policy, reward)
    )
    save_adapter(policy, out)
    save_history(history, out)
