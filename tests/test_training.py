"""The trainers learn, on a tiny model, and every stage reads the same prompt."""

from dataclasses import replace
from functools import partial

import pandas as pd
import pytest
import torch

from astrapop_lib import inference
from astrapop_lib.config import PpoSettings, RolloutSettings, SamplingSettings, TrainSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.errors import UserError
from astrapop_lib.policy.models import load_policy, with_new_adapter
from astrapop_lib.policy.prompts import Example
from astrapop_lib.policy.sampling import sample
from astrapop_lib.training.cpo import cpo_batch_loss
from astrapop_lib.training.dpo import dpo_batch_loss
from astrapop_lib.training.fit import fit, mean_loss
from astrapop_lib.training.pairs import Pair, best_and_worst, encode_pairs, sample_pairs
from astrapop_lib.training.ppo import Ppo
from astrapop_lib.training.preference import pair_logprobs
from astrapop_lib.training.rollouts import repetition, roll_out
from astrapop_lib.training.sft import sft_loss, transfer_examples

REQUEST = Request("its late", "It is late.", ("ok cya",), ("its late",), ("ok cya",))


def by_length(requests, outputs):
    return [float(len(text)) for text in outputs]


@pytest.fixture
def policy(tiny_settings, adapter):
    torch.manual_seed(0)
    policy = with_new_adapter(load_policy(tiny_settings, [adapter]), tiny_settings.lora)
    return replace(policy, sampling=SamplingSettings(max_new_tokens=4))


@pytest.fixture
def pairs(prompter):
    return [Pair(*(Example(prompter.prompt("Hi."), prompter.completion(text)) for text in ("yo there", "Good day.")))]


@pytest.mark.parametrize("answer", ["46", "$46", "...so", '"Hi"'])
def test_every_stage_reads_the_same_prompt(answer, policy, prompter, tiny_settings, adapter, monkeypatch):
    rows = pd.DataFrame({"author": "a", "text": [answer, "ok cya"], "neutral": [REQUEST.neutral, "Goodbye."]})
    examples = transfer_examples(prompter, rows, tiny_settings, 2)
    sft = next(example for example in examples if prompter.decode(example.completion) == answer)
    ppo = roll_out(policy, [REQUEST], by_length, RolloutSettings(samples=1), 0).examples[0]
    table = sample_pairs(policy, [REQUEST], by_length, RolloutSettings(samples=4), 0)
    (pair,) = encode_pairs(table.assign(chosen_ids=[prompter.completion(answer)]), prompter)  # for DPO and CPO
    monkeypatch.setattr(inference, "sample", lambda policy, prompts, *_: prompts)
    (inferred,) = inference.generate(tiny_settings, [adapter], [REQUEST.neutral], [REQUEST.exemplars], 0, [0])
    assert sft.prompt == ppo.prompt == pair.chosen.prompt == pair.rejected.prompt == inferred
    assert prompter.decode(inferred.ids) == "[REF]ok cya[/REF][SRC]It is late.[/SRC]"


def test_pairs_are_best_against_worst_and_ties_are_dropped(policy):
    assert best_and_worst([0.9, 1.4, 0.7]) == (1, 2)
    assert best_and_worst([1.0, 1.0]) is None
    with pytest.raises(UserError, match="no pairs"):
        sample_pairs(policy, [REQUEST], lambda _, outputs: [1.0] * len(outputs), RolloutSettings(samples=3), 0)


@pytest.mark.parametrize("batch_loss", [dpo_batch_loss, cpo_batch_loss])
def test_preference_training_widens_the_margin_and_leaves_the_reference_alone(batch_loss, policy, pairs):
    before = pair_logprobs(policy.model, pairs)
    fit("test", policy.model, partial(batch_loss, beta=0.1), [pairs] * 8, dict, TrainSettings(rate=5e-3), 0)
    chosen, rejected = pair_logprobs(policy.model, pairs)
    assert chosen - rejected > before[0] - before[1] + 1
    with policy.model.disable_adapter():
        torch.testing.assert_close(pair_logprobs(policy.model, pairs), before, atol=1e-4, rtol=0)


def test_the_best_checkpoint_can_be_kept(policy, pairs):
    batches, losses, real = [[pairs[0].chosen]] * 3, iter([9.0, 5.0, 1.0, 3.0]), []

    def validate():
        real.append(mean_loss(policy.model, sft_loss, batches)["loss"])
        return {"loss": next(losses)}

    fit("test", policy.model, sft_loss, batches, validate, TrainSettings(checks=3, keep="best", warmup=0), 0)
    assert mean_loss(policy.model, sft_loss, batches)["loss"] == pytest.approx(real[2]) != real[3]


def test_ppo_starts_with_ratio_one_and_no_kl(policy):
    stats = Ppo(policy, by_length, PpoSettings(samples=4, clip=1e-5, temperature=0.8), 0).step([REQUEST] * 2)
    assert stats["kl"] == 0
    assert stats["clipped"] == 0


@pytest.mark.parametrize("samples", [1, 4])
def test_a_plain_function_that_rewards_a_word_makes_it_more_frequent(policy, prompter, samples):
    prompt, words = prompter.prompt(REQUEST.neutral, REQUEST.exemplars), [" cat", " dog", " hen", " fox"]
    allowed = torch.full((policy.model.config.vocab_size,), -1e4, device=policy.model.device)
    allowed[[prompter.encode(word)[0] for word in words]] = 0
    policy.model.lm_head.register_forward_hook(lambda _, __, logits: logits + allowed)  # so that chance can find it

    def frequency():
        return sum(output.text.count("cat") for output in sample(policy, [prompt] * 50, 1.0, 0)) / 200

    before, settings = frequency(), PpoSettings(samples=samples, batch=16 // samples, rate=5e-3, passes=2)
    ppo = Ppo(policy, lambda _, outputs: [float(text.count("cat")) for text in outputs], settings, 0)
    ppo.train([REQUEST] * settings.batch * 10, dict)
    assert frequency() > before + 0.2


def test_repetition():
    assert [repetition(text) for text in ["", "one two three", "no no no no no"]] == [0, 0, 0.75]
