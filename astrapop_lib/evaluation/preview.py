"""A quick look at two systems on validation prompts, before the full evaluation."""

from collections.abc import Sequence

import pandas as pd

from astrapop_lib.corpus.course import load_corpus
from astrapop_lib.inference import transfer
from astrapop_lib.run import Run
from astrapop_lib.training.rollouts import load_requests, load_reward


def compare(run: Run, systems: Sequence[str]) -> pd.DataFrame:
    """In each collection, the prompts where the last system gains most and least reward over the first."""
    requests = load_requests(run, "valid", min(run.settings.monitor.prompts, 24), per_target=4)
    neutral, exemplars = [r.neutral for r in requests], [r.exemplars for r in requests]
    table, reward = pd.DataFrame({"one exemplar": [e[0] for e in exemplars], "neutral": neutral}), load_reward(run)
    for system in systems:
        table[system] = [output.text for output in transfer(run, system, neutral, exemplars, run.settings.seed)]
    first, last = (pd.Series(reward(requests, table[system].tolist())) for system in (systems[0], systems[-1]))
    collection_of = load_corpus(run).set_index("text")["collection"].to_dict()
    table = table.assign(gain=last - first).set_axis([collection_of[request.source] for request in requests])
    ranked = table.sort_values("gain", ascending=False).groupby(level=0)
    return pd.concat([ranked.head(1), ranked.tail(1)]).sort_index(kind="stable")
