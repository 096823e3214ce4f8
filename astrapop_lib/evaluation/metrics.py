"""Toward, away, confusion and joint."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from astrapop_lib.scorers.authors import Embed

Scores = dict[str, float]


def angular_similarity(a: ArrayLike, b: ArrayLike) -> float:
    """1 for the same direction, 0.5 at right angles, 0 for opposites."""
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    cosine = a @ b / np.sqrt((a @ a) * (b @ b))
    return float(1 - np.arccos(np.clip(cosine, -1, 1)) / np.pi)


def style_scores(source: ArrayLike, target: ArrayLike, output: ArrayLike) -> Scores:
    """How much of the way from source to target the outputs went. NaN if the two authors cannot be told apart."""
    before = angular_similarity(source, target)
    if before == 1:
        return dict.fromkeys(["toward", "away", "confusion"], np.nan)
    to_target, to_source = angular_similarity(output, target), angular_similarity(output, source)
    return {
        "toward": max(to_target - before, 0) / (1 - before),
        "away": (1 - max(to_source, before)) / (1 - before),
        "confusion": float(to_target > to_source),
    }


def style_scores_per_job(embed: Embed, jobs: pd.DataFrame) -> pd.DataFrame:
    sets = jobs[["src_texts", "tgt_texts", "transferred"]].to_numpy().flatten().tolist()
    return pd.DataFrame([style_scores(*job) for job in embed(sets).reshape(len(jobs), 3, -1)], jobs.index)


def community_scores(
    target_before: ArrayLike, target_after: ArrayLike, source_before: ArrayLike, source_after: ArrayLike
) -> Scores:
    """The same ideas for a classifier, from whether it flags each document as the target and as the source style."""
    t0, t1, s0, s1 = (
        np.asarray(flags, dtype=bool) for flags in (target_before, target_after, source_before, source_after)
    )
    return {
        "toward": float(max(t1.sum() - t0.sum(), 0) / (~t0).sum()) if not t0.all() else np.nan,
        "away": float(max(s0.sum() - s1.sum(), 0) / s0.sum()) if s0.any() else np.nan,
        "confusion": float((t1 & ~s1).mean()),
    }


def joint(toward: ArrayLike, away: ArrayLike, sbert: ArrayLike) -> NDArray[np.float64]:
    """A geometric mean of the three means, in which meaning counts as much as both style scores."""
    return np.asarray(np.sqrt(np.sqrt(np.multiply(toward, away)) * np.maximum(sbert, 0)))
