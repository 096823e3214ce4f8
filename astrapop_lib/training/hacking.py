"""Make reward hacking happen in a short run, by putting the hack among the samples."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from astrapop_lib.config import OnlineSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.policy.models import Policy
from astrapop_lib.training.cpo import cpo_batch_loss
from astrapop_lib.training.fit import batched, fit
from astrapop_lib.training.pairs import encode_pairs, sample_pairs
from astrapop_lib.training.rollouts import Reward


def tempt(
    policy: Policy, requests: Sequence[Request], reward: Reward, settings: OnlineSettings, seed: int
) -> pd.DataFrame:
    """Offline CPO, where a copy of the first exemplar competes with each prompt's samples. The reward decides."""
    table = sample_pairs(policy, requests, reward, settings, seed)
    copies = reward(requests, [request.exemplars[0] for request in requests])
    copy_reward = {(r.source, r.exemplars): value for r, value in zip(requests, copies, strict=True)}
    table["chosen_ids"] = [
        policy.prompter.completion(row["exemplars"][0])
        if copy_reward[row["source"], row["exemplars"]] > row["chosen_reward"]
        else row["chosen_ids"]
        for row in table.to_dict("records")
    ]
    batches = batched(encode_pairs(table, policy.prompter), settings.batch)
    loss = partial(cpo_batch_loss, beta=settings.beta)
    return fit("tempting", policy.model, loss, batches, dict, settings, seed).dropna()
