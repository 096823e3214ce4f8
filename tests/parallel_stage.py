"""A stage that runs all the parallel ones in one launch, and notes what each process did."""

import os

import torch
from safetensors.torch import save_file
from transformers import set_seed

from astrapop_lib import parallel
from astrapop_lib.errors import UserError
from astrapop_lib.evaluation.outputs import TRANSFERS
from astrapop_lib.policy import sampling
from astrapop_lib.policy.prompts import Example
from astrapop_lib.run import stage
from astrapop_lib.storage import write_json
from astrapop_lib.training import cpo, dpo, pairs, ppo, rollouts, sft

STAGES = [sft.train_sft, pairs.make_pairs, dpo.train_dpo, cpo.train_cpo, ppo.train_ppo, TRANSFERS["sft"]]


@stage("together", parallel=True)
def together(run, out):
    for each in STAGES:
        (out / each.name).mkdir()
        set_seed(run.settings.seed)
        each.__wrapped__(run, out / each.name)

    policy = rollouts.start_from_sft(run)
    prompts = [policy.prompter.prompt(f"Row {row}.", ["ok"] * (row % 3)) for row in range(11)]
    weights = {name: weight for name, weight in policy.model.named_parameters() if weight.requires_grad}
    for count in (1, 3):  # one row leaves a process with nothing to do
        rows = [Example(prompt, policy.prompter.completion("so " * (1 + 3 * i))) for i, prompt in enumerate(prompts)]
        sft.sft_loss(policy.model, rows[:count])[0].backward()
        parallel.sum_gradients(list(weights.values()))
        save_file({name: weight.grad.clone() for name, weight in weights.items()}, out / f"gradients{count}")
        policy.model.zero_grad()

    seen, original = [], sampling._sample_batch
    sampling._sample_batch = lambda policy, batch, *rest: seen.extend(batch) or original(policy, batch, *rest)
    try:
        write_json(out / "samples.json", [output.ids for output in sampling.sample(policy, prompts, 1.0, 0)])
    finally:
        sampling._sample_batch = original
    write_json(run.folder / f"sampled-{parallel.processes()}-{os.getenv('RANK')}.json", list(map(prompts.index, seen)))


@stage("refused", parallel=True)
def refused(run, out):
    raise UserError(f"Refused by {torch.distributed.get_world_size()} processes.")
