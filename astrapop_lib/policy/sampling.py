"""The one sampler. Training uses temperature and nothing else, so that its samples come from the policy itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from astrapop_lib import parallel
from astrapop_lib.policy.decoding import Decoder
from astrapop_lib.policy.guidance import GuidedDecoder
from astrapop_lib.policy.models import Policy
from astrapop_lib.policy.packing import round_up
from astrapop_lib.policy.prompts import Ids, Prompt


@dataclass(frozen=True)
class Sample:
    ids: Ids  # with the end token, if the model wrote one
    text: str
    stopped: bool


def draw(logits: Tensor, temperature: float, uniform: Tensor) -> Tensor:
    """Each row's token: the first whose cumulative probability passes that row's uniform number."""
    if temperature == 0:
        return logits.argmax(-1)
    cumulative = logits.float().div_(temperature).softmax(-1).cumsum_(-1)
    return torch.searchsorted(cumulative, uniform[:, None] * cumulative[:, -1:])[:, 0]


@torch.inference_mode()
def _sample_batch(
    policy: Policy, prompts: Sequence[Prompt], temperature: float, uniform: Tensor, guidance: float
) -> list[list[int]]:
    decoder = GuidedDecoder(policy.model, prompts, guidance) if guidance else Decoder(policy.model, prompts)
    outputs: list[list[int]] = [[] for _ in prompts]
    live = torch.arange(len(prompts), device=uniform.device)
    finished = torch.zeros_like(live, dtype=torch.bool)
    for step in range(uniform.shape[1]):
        decoder.tokens = draw(decoder.logits(), temperature, uniform[live, step])
        for row, token in zip(live[~finished].tolist(), decoder.tokens[~finished].tolist(), strict=True):
            outputs[row].append(token)
        finished |= decoder.tokens == policy.prompter.end
        if (unfinished := int((~finished).sum())) == 0:
            break
        if (spare := len(live) - round_up(unfinished, 8)) > 0:
            left = decoder.drop(finished & (finished.cumsum(0) <= spare))
            live, finished = live[left], finished[left]
    return outputs


def sample(
    policy: Policy,
    prompts: Sequence[Prompt],
    temperature: float,
    seed: int | Sequence[int],
    on_rows: Callable[[int], object] = lambda rows: None,
    guidance: float = 0,
) -> list[Sample]:
    """One output per prompt; repeat a prompt for more. `on_rows` hears how many rows each batch finished.

    A row's random numbers depend only on the seed and its place in `prompts`, not on the batch or the process
    that it lands in. Two systems given the same seed face the same luck, so their difference is easier to measure.
    """
    settings, prompter = policy.sampling, policy.prompter
    uniform = 1 - np.random.default_rng(seed).random((len(prompts), settings.max_new_tokens), dtype=np.float32)
    order = sorted(
        range(len(prompts)), key=lambda row: (len(prompts[row].shared), prompts[row].shared, len(prompts[row].own))
    )

    def sample_rows(rows: Sequence[int]) -> list[list[int]]:
        numbers = torch.tensor(uniform[list(rows)], device=policy.model.device)
        return _sample_batch(policy, [prompts[row] for row in rows], temperature, numbers, guidance)

    samples: dict[int, Sample] = {}
    batches, was_training = -(-len(order) // (settings.rows * parallel.processes())), policy.model.training
    policy.model.eval()
    for rows in (parallel.part(order, index, batches) for index in range(batches)):
        for row, ids in zip(rows, parallel.map_parts(sample_rows, rows), strict=True):
            samples[row] = Sample(tuple(ids), prompter.decode(ids), ids[-1] == prompter.end)
        on_rows(len(rows))
    policy.model.train(was_training)
    return [samples[row] for row in range(len(prompts))]
