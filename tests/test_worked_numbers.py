"""The method's formulas, on numbers small enough to check by hand."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from astrapop_lib.config import RewardSettings
from astrapop_lib.evaluation.metrics import community_scores, joint, style_scores
from astrapop_lib.evaluation.significance import t_test
from astrapop_lib.scorers.reward import combine, length_penalty
from astrapop_lib.training import ppo_math
from astrapop_lib.training.cpo import cpo_loss
from astrapop_lib.training.dpo import dpo_loss
from astrapop_lib.training.encoder import contrastive_loss


def to_four_places(value):
    return pytest.approx(value, abs=5e-5)


@pytest.mark.parametrize("lengths, cost", [((10, 20), 0.2840), ((20, 10), 0.2840), ((7, 7), 0), ((0, 20), 0.6487)])
def test_length_penalty(lengths, cost):
    assert length_penalty(*lengths) == to_four_places(cost)


def test_reward():
    assert combine(0.6, 0.7, length_penalty(10, 20), RewardSettings()) == to_four_places(1.0160)
    assert combine(0.6, 0.7, 0, RewardSettings(away=0)) == 0.6


def test_dpo_loss():
    policy, reference = torch.tensor([-10.0, -12.0]), torch.tensor([-11.0, -11.5])
    assert dpo_loss(*policy, *reference, beta=0.5).item() == to_four_places(0.3869)
    assert dpo_loss(*reference, *reference, beta=0.5).item() == to_four_places(0.6931)


def test_cpo_loss():
    assert cpo_loss(*torch.tensor([-10.0, -12.0]), chosen_tokens=5, beta=0.1).item() == to_four_places(2.5981)


@pytest.mark.parametrize(
    "output, scores",
    [((1, 0, 0), [0, 0, 0]), ((0, 1, 0), [1, 1, 1]), ((0, 0, 1), [0, 1, 0]), ((1, 2, 2), [0.4646, 0.7837, 1])],
)
def test_individual_metrics(output, scores):
    found = style_scores((1, 0, 0), (0, 1, 0), output)
    assert [found["toward"], found["away"], found["confusion"]] == to_four_places(scores)


vectors = st.tuples(*[st.integers(-5, 5)] * 3).filter(any)


@given(vectors, vectors, vectors)
def test_style_scores_are_shares_or_missing(source, target, output):
    scores = pd.Series(style_scores(source, target, output))
    assert scores.isna().all() or scores.between(0, 1 + 1e-9).all()


def test_community_metrics():
    place = np.arange(10)
    scores = community_scores(place < 2, place < 6, place < 8, (place == 5) | (place == 6))
    assert scores == {"toward": 0.5, "away": 0.75, "confusion": 0.5}


def test_zero_denominators_are_missing_and_not_zero():
    assert math.isnan(style_scores((1, 0), (1, 0), (0, 1))["toward"])
    scores = community_scores([1], [1], [0], [0])
    assert math.isnan(scores["toward"]) and math.isnan(scores["away"])


def test_joint():
    assert joint(0.164, 0.748, 0.733) == to_four_places(0.5067)


def test_t_test():
    t, p = t_test(np.array([1, 2, 3, 2, 1, 3, 2, 2, 1, 3]) / 100)
    assert t == to_four_places(7.7460)
    assert p == pytest.approx(2.86e-5, abs=5e-8)


def test_an_encoder_that_knows_nothing_has_the_loss_of_a_guess():
    assert contrastive_loss(torch.ones(4, 2), torch.tensor([0, 0, 1, 1]), 0.1).item() == to_four_places(math.log(3))


@pytest.mark.parametrize("kl, error", [(0, -0.2), (6, 0), (6.6, 0.1), (60, 0.2)])
def test_kl_controller(kl, error):
    assert ppo_math.adapt_kl_weight(0.2, kl, 6, 32, 10_000) == pytest.approx(0.2 * (1 + error * 32 / 10_000))


def test_the_score_goes_to_each_rows_last_real_token():
    mask = torch.tensor([[1.0, 1, 1], [1, 1, 0]])
    rewards = ppo_math.token_rewards(torch.tensor([1.0, 2.0]), torch.ones(2, 3), torch.zeros(2, 3), mask, 0.2)
    torch.testing.assert_close(rewards, torch.tensor([[-0.2, -0.2, 0.8], [-0.2, 1.8, 0]]))


@given(st.integers(1, 6), st.floats(0, 1), st.floats(0, 1))
def test_gae_is_the_discounted_sum_of_surprises_whatever_follows_the_end(length, gamma, lam):
    mask = (torch.arange(6) < length).float()
    rewards, values = torch.randn(2, 6, generator=torch.Generator().manual_seed(length))
    surprises = [rewards[t] + gamma * (values[t + 1] if t + 1 < length else 0) - values[t] for t in range(length)]
    wanted = [sum((gamma * lam) ** i * s for i, s in enumerate(surprises[t:])) for t in range(length)]
    found = ppo_math.gae((rewards * mask)[None], values[None], mask[None], gamma, lam)
    torch.testing.assert_close(found[0, :length], torch.stack(wanted))


@pytest.mark.parametrize("ratio, advantage, gain", [(1.5, 1, 1.2), (0.5, 1, 0.5), (0.5, -1, -0.8), (1.5, -1, -1.5)])
def test_clipping_caps_gains_and_never_losses(ratio, advantage, gain):
    one = torch.ones(1)
    assert -ppo_math.policy_loss((ratio * one).log(), 0 * one, advantage * one, one, 0.2).item() == pytest.approx(gain)


def test_value_loss_takes_the_worse_error():
    one = torch.ones(1)
    assert ppo_math.value_loss(one, 0 * one, one, one, 0.2).item() == pytest.approx(0.8**2 / 2)


def test_whitening_ignores_padding():
    first, second = ppo_math.whiten([torch.tensor([[1.0, 99]]), torch.tensor([[3.0]])], [torch.eye(1, 2), torch.eye(1)])
    assert [first[0, 0].item(), second.item()] == pytest.approx([-1, 1])


def test_running_scale_remembers_earlier_scores():
    scale = ppo_math.RunningScale()
    scale(torch.tensor([0.0, 0.0]))
    assert scale(torch.tensor([2.0, 2.0])).tolist() == [1, 1]
