"""What SBERT hides: facts lost, exemplars copied, and claims that no longer follow."""

import random
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from astrapop_lib.corpus.spans import SPAN
from astrapop_lib.scorers import facts
from astrapop_lib.scorers.entailment import Entailment


def _share_kept(pairs: Iterable[tuple[Iterable[str], Iterable[str]]]) -> float:
    counts = [(Counter(before), Counter(after)) for before, after in pairs]
    total = sum(before.total() for before, _ in counts)
    return sum((before & after).total() for before, after in counts) / total if total else np.nan


def faithfulness(jobs: pd.DataFrame, judge: Entailment | None = None, sample: int = 0) -> dict[str, float]:
    """Shares. All but the first are among the changed texts, since an unchanged one is faithful for free."""
    rows = jobs[["src_texts", "transferred", "tgt_texts"]].explode(["src_texts", "transferred"]).to_numpy().tolist()
    changed = [row for row in rows if row[0] != row[1]]
    if not changed:
        return {"unchanged": 1.0}
    pairs = [(source, output) for source, output, _ in changed]
    scores = {
        "unchanged": 1 - len(changed) / len(rows),
        "numbers": _share_kept((facts.numbers(a), facts.numbers(b)) for a, b in pairs),
        "links": _share_kept((SPAN.findall(a), SPAN.findall(b)) for a, b in pairs),
        "names": _share_kept((facts.names(a), facts.kept_names(a, b)) for a, b in pairs),
        "negation": float(np.mean([facts.negations(a) == facts.negations(b) for a, b in pairs])),
        "copying": float(np.mean([facts.copies_exemplars(*row) for row in changed])),
    }
    if judge and sample:
        sources, outputs = zip(*random.Random(0).sample(pairs, min(sample, len(pairs))), strict=True)
        scores["entailment"] = float(np.mean(judge(sources, outputs) > 0.5))
    return scores
