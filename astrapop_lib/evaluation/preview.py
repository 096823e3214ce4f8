"""A quick look at two systems on validation prompts, before the full evaluation."""

from collections.abc import Sequence

import pandas as pd

from astrapop_lib.rewrite import transfer
from astrapop_lib.run import Run
from astrapop_lib.training.rollouts import load_requests, load_reward


def compare(run: Run, systems: Sequence[str]) -> pd.DataFrame:
    """The two prompts where the last system gains most reward over the first, and the one where it gains least."""
    requests = load_requests(run, "valid", min(run.settings.monitor.prompts, 24), per_target=4)
    neutral, exemplars = [r.neutral for r in requests], [r.exemplars for r in requests]
    table, reward = pd.DataFrame({"one exemplar": [e[0] for e in exemplars], "neutral": neutral}), load_reward(run)
    for system in systems:
        table[system] = [output.text for output in transfer(run, system, neutral, exemplars, run.settings.seed)]
    first, last = (pd.Series(reward(requests, table[system].tolist())) for system in (systems[0], systems[-1]))
    table = table.assign(gain=last - first).sort_values("gain", ascending=False)
    return pd.concat([table.head(2), table.iloc[2:].tail(1)], ignore_index=True)
