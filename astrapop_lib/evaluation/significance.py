"""Is one system better than another? Both tests take two tables with a row per pair of authors, in the same order."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from astrapop_lib.evaluation.metrics import joint

Statistic = Callable[[pd.DataFrame, NDArray[np.int64]], NDArray[np.float64]]


def mean_of(column: str) -> Statistic:
    """`counts` is (resamples, rows): how often each resample holds each row."""
    return lambda scores, counts: counts @ scores[column].to_numpy() / counts.sum(1)


def joint_of(scores: pd.DataFrame, counts: NDArray[np.int64]) -> NDArray[np.float64]:
    return joint(*(mean_of(column)(scores, counts) for column in ("toward", "away", "sbert")))


def paired_bootstrap(
    system: pd.DataFrame, baseline: pd.DataFrame, resamples: int, seed: int, statistic: Statistic = joint_of
) -> tuple[float, float]:
    """A 95% interval of the gain. Target authors are drawn with replacement, the same ones for both systems."""
    author_of_row, authors = system["target"].factorize()
    equally_likely = np.full(len(authors), 1 / len(authors))
    counts = np.random.default_rng(seed).multinomial(len(authors), equally_likely, resamples)[:, author_of_row]
    low, high = np.percentile(statistic(system, counts) - statistic(baseline, counts), [2.5, 97.5])
    return float(low), float(high)


def t_test(differences: NDArray[np.float64]) -> tuple[float, float]:
    """t and p of a paired t-test; NaN if the differences do not vary."""
    if np.ptp(differences) < 1e-12:
        return np.nan, np.nan
    result = stats.ttest_1samp(differences, 0)
    return float(result.statistic), float(result.pvalue)


def resampled_t_test(
    system: pd.DataFrame, baseline: pd.DataFrame, seed: int, subsets: int = 10, size: int = 20
) -> tuple[float, float]:
    """The paper's test: joint on the same random subsets of pairs. The subsets overlap, so p is too small."""
    chosen = (np.arange(len(system)) < min(size, max(len(system) // 2, 1))).astype(np.int64)
    counts = np.random.default_rng(seed).permuted(np.tile(chosen, (subsets, 1)), axis=1)
    return t_test(joint_of(system, counts) - joint_of(baseline, counts))
