"""Our arm: the library functions that the lessons' stages call."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from astrapop_lib import rewrite as inference
from astrapop_lib.config import TrainSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.policy.models import load_policy, with_new_adapter
from astrapop_lib.policy.prompts import Example, Prompter
from astrapop_lib.policy.sampling import sample
from astrapop_lib.run import Run
from astrapop_lib.training.cpo import cpo_batch_loss
from astrapop_lib.training.dpo import dpo_batch_loss
from astrapop_lib.training.fit import batched, fit
from astrapop_lib.training.pairs import Pair
from astrapop_lib.training.ppo import Ppo
from astrapop_lib.training.rollouts import load_reward, start_from_sft
from astrapop_lib.training.sft import sft_loss
from benchmarks.measure import Json, Prepare, main

CARD_BYTES = 23 * 2**30  # what a 24 GB card has left beside the driver


def limit_to_one_card() -> None:
    """A larger GPU then runs out of memory wherever a 24 GB one would."""
    if torch.cuda.is_available():
        torch.cuda.set_per_process_memory_fraction(min(CARD_BYTES / torch.cuda.mem_get_info()[1], 1.0))


def _open(setup: Json) -> Run:
    """The stages are known to be up to date, and checking that is no part of the work."""
    return replace(Run.read(setup["run"]), launched=True)


def _examples(prompter: Prompter, row: Json) -> list[Example]:
    prompt = prompter.prompt(row["source"], row["exemplars"])
    return [Example(prompt, prompter.completion(text)) for text in row["answers"].values()]


def sft(setup: Json, case: Json) -> Callable[[], object]:
    settings = _open(setup).settings
    policy = with_new_adapter(load_policy(settings), settings.lora)
    batches = batched([_examples(policy.prompter, row)[0] for row in case["rows"]], case["batch"])
    return lambda: fit("sft", policy.model, sft_loss, batches, dict, _schedule(case), 0)


def _schedule(case: Json) -> TrainSettings:
    return TrainSettings(rate=case["options"]["learning_rate"], warmup=0)


def preference(batch_loss: Any, setup: Json, case: Json) -> Callable[[], object]:
    policy, loss = start_from_sft(_open(setup)), partial(batch_loss, beta=case["options"]["beta"])
    batches = batched([Pair(*_examples(policy.prompter, row)) for row in case["rows"]], case["batch"])
    return lambda: fit("pairs", policy.model, loss, batches, dict, _schedule(case), 0)


def sampling(setup: Json, case: Json) -> Callable[[], int]:
    run = _open(setup)
    policy = load_policy(run.settings, [run.folder / "sft"])

    def work() -> int:
        prompts = [policy.prompter.prompt(row["source"], row["exemplars"]) for row in case["rows"]]
        repeated = [prompt for prompt in prompts for _ in range(case["samples"])]
        return sum(len(output.ids) for output in sample(policy, repeated, case["temperature"], 0))

    return work


def rewrite(setup: Json, case: Json) -> Callable[[], object]:
    return lambda: inference.rewrite(_open(setup), case["document"], case["like"], "sft", checked=False)


def _requests(case: Json) -> list[Request]:
    rows = [(row["source"], tuple(row["exemplars"])) for row in case["rows"]]
    return [Request(source, source, exemplars, (source,), exemplars) for source, exemplars in rows]


def ppo(setup: Json, case: Json) -> Callable[[], object]:
    run = _open(setup)
    trainer = Ppo(start_from_sft(run), load_reward(run), run.settings.ppo, 0)
    return lambda: [trainer.step(batch) for batch in batched(_requests(case), run.settings.ppo.batch)]


def reward(setup: Json, case: Json) -> Callable[[], object]:
    score = load_reward(_open(setup))
    return lambda: score(_requests(case), [row["answers"]["completion"] for row in case["rows"]])


STAGES: dict[str, Prepare] = {
    "sft": sft,
    "sampling": sampling,
    "dpo": partial(preference, dpo_batch_loss),
    "cpo": partial(preference, cpo_batch_loss),
    "rewrite": rewrite,
    "ppo": ppo,
    "reward": reward,
}

if __name__ == "__main__":
    limit_to_one_card()
    main(STAGES)
