"""A reward that also asks whether the rewrite still says the same."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from astrapop_lib.corpus.requests import Request
from astrapop_lib.scorers.facts import faults
from astrapop_lib.scorers.meaning import Meaning
from astrapop_lib.scorers.reward import StyleReward


@dataclass
class FaithfulReward:
    style: StyleReward
    meaning: Meaning
    meaning_weight: float
    fault_weight: float

    def terms(self, requests: Sequence[Request], outputs: Sequence[str]) -> pd.DataFrame:
        """R = style + meaning_weight * cosine with the source - fault_weight * rules broken."""
        style = pd.Series(self.style(requests, outputs))
        meaning = self.meaning([request.source for request in requests], outputs)
        broken = pd.Series(
            [len(faults(r.source, text, r.exemplars)) for r, text in zip(requests, outputs, strict=True)]
        )
        reward = style + self.meaning_weight * meaning - self.fault_weight * broken
        return pd.DataFrame({"style": style, "meaning": meaning, "faults": broken, "reward": reward})

    def __call__(self, requests: Sequence[Request], outputs: Sequence[str]) -> list[float]:
        return self.terms(requests, outputs)["reward"].tolist()
