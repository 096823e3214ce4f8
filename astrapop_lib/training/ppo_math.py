"""The formulas of PPO. Tensors are (outputs, tokens), and `mask` is 1 on real tokens and 0 after them."""

from dataclasses import dataclass

import torch
from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum()


def whiten(minibatches: list[Tensor], masks: list[Tensor]) -> list[Tensor]:
    """Mean 0 and variance 1 over the real tokens of all the minibatches together."""
    real = torch.cat([values[mask.bool()] for values, mask in zip(minibatches, masks, strict=True)])
    return [(values - real.mean()) / (real.std(correction=0) + 1e-8) for values in minibatches]


def token_rewards(scores: Tensor, logprobs: Tensor, ref_logprobs: Tensor, mask: Tensor, kl_weight: float) -> Tensor:
    """Every token pays for straying from the reference, and the last one also earns the output's score."""
    rewards = -kl_weight * (logprobs - ref_logprobs) * mask
    last = mask.sum(1).long() - 1
    rewards[torch.arange(len(scores)), last] += scores
    return rewards


def gae(rewards: Tensor, values: Tensor, mask: Tensor, gamma: float, lam: float) -> Tensor:
    """Generalised advantage estimation: each token's surprise, plus a fading share of the later ones."""
    values = values * mask
    next_values = torch.nn.functional.pad(values[:, 1:], (0, 1))
    advantages = rewards + gamma * next_values - values
    for t in reversed(range(rewards.shape[1] - 1)):
        advantages[:, t] += gamma * lam * advantages[:, t + 1]
    return advantages


def policy_loss(logprobs: Tensor, old_logprobs: Tensor, advantages: Tensor, mask: Tensor, clip: float) -> Tensor:
    """The clipped surrogate: nothing more is gained once a probability has moved by `clip` the right way."""
    ratio = (logprobs - old_logprobs).exp()
    gain = torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)
    return -masked_mean(gain, mask)


def value_loss(values: Tensor, old_values: Tensor, returns: Tensor, mask: Tensor, clip: float) -> Tensor:
    """Half the squared error, of the value or of the value held within `clip` of the old one, whichever is worse."""
    held = old_values + (values - old_values).clamp(-clip, clip)
    return masked_mean(torch.maximum((values - returns) ** 2, (held - returns) ** 2), mask) / 2


def adapt_kl_weight(weight: float, kl: float, target: float, outputs: int, horizon: int) -> float:
    """Raise the weight while the policy is further from the reference than `target`, and lower it otherwise."""
    error = min(max(kl / target - 1, -0.2), 0.2)
    return weight * (1 + error * outputs / horizon)


@dataclass
class RunningScale:
    """Standardises scores by the mean and deviation of all that it has seen."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def __call__(self, scores: Tensor) -> Tensor:
        self.count += scores.numel()
        self.total += scores.sum().item()
        self.squares += scores.square().sum().item()
        mean = self.total / self.count
        deviation: float = max(self.squares / self.count - mean**2, 1e-12) ** 0.5
        return (scores - mean) / deviation
