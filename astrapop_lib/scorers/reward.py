"""The style reward: toward the target author, away from the source author, at about the same length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from astrapop_lib.config import RewardSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.policy.prompts import Prompter
from astrapop_lib.scorers.authors import Embed


def length_penalty(output_tokens: int, source_tokens: int, alpha: float = 0.5) -> float:
    """LP^alpha - 1, with LP = exp(1 - shorter / longer): zero at equal lengths, largest for an empty output."""
    shorter, longer = sorted([output_tokens, source_tokens])
    ratio = shorter / longer if longer else 1
    return math.exp(alpha * (1 - ratio)) - 1


def combine(toward: float, away: float, penalty: float, weights: RewardSettings) -> float:
    """R = T + A - (LP^alpha - 1). Nothing here looks at meaning."""
    return weights.toward * toward + weights.away * away - penalty


@dataclass
class StyleReward:
    embed: Embed
    prompter: Prompter
    weights: RewardSettings

    def terms(self, requests: Sequence[Request], outputs: Sequence[str]) -> pd.DataFrame:
        """Each output's reward and its parts."""
        sets = list(dict.fromkeys(texts for r in requests for texts in (r.source_texts, r.target_texts)))
        authors, rows = dict(zip(sets, self.embed(sets), strict=True)), []
        for request, output, vector in zip(requests, outputs, self.embed([[o] for o in outputs]), strict=True):
            toward = float(vector @ authors[request.target_texts])
            away = 1 - float(vector @ authors[request.source_texts])
            lengths = len(self.prompter.encode(output)), len(self.prompter.encode(request.source))
            penalty = length_penalty(*lengths, self.weights.length_alpha)
            rows.append((toward, away, penalty, combine(toward, away, penalty, self.weights)))
        return pd.DataFrame(rows, columns=["toward", "away", "penalty", "reward"])

    def __call__(self, requests: Sequence[Request], outputs: Sequence[str]) -> list[float]:
        return self.terms(requests, outputs)["reward"].tolist()
