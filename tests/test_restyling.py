"""The written data of the one-hop recipe, and online training."""

import random
import re

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from astrapop_lib.config import OneHopSettings, OnlineSettings
from astrapop_lib.corpus.course import load_voices
from astrapop_lib.corpus.habits import Habits
from astrapop_lib.corpus.requests import Request
from astrapop_lib.corpus.twins import load_twins
from astrapop_lib.corpus.wordings import Writer, load_wordings, parse_wording
from astrapop_lib.corpus.words import edit_level
from astrapop_lib.policy.models import load_policy, with_new_adapter
from astrapop_lib.policy.prompts import Example
from astrapop_lib.policy.sampling import sample
from astrapop_lib.resources import resource
from astrapop_lib.scorers.facts import faults
from astrapop_lib.training import online
from astrapop_lib.training.grpo import optimise_grpo
from astrapop_lib.training.onehop import restylings
from astrapop_lib.training.pairs import Pair
from astrapop_lib.training.sft import sft_loss


def test_the_written_files_are_well_formed():
    for path in (resource("data") / "wordings").glob("*.txt"):
        for line in path.read_text(encoding="utf-8").splitlines():
            assert re.fullmatch(r"(?:[^{}|]|\{[^{}]*\})+", line), line
    assert load_twins().groupby("author").size().eq(16).all()


def test_edit_levels_ignore_case_and_punctuation():
    source = "I don't know what it is that you want now."
    levels = [
        edit_level(source, text)
        for text in ("i dont know what it is that you want now", source.replace("what", "why"), "no")
    ]
    assert levels == [0, 1, 7]


@given(st.integers(0, 10**6))
def test_habits_change_no_fact(seed):
    rng, text = random.Random(seed), "I do not think Priya paid $1,200.50; she is away until 9:30. Is `1` down?"
    assert faults(text, Habits.draw(1, rng).apply(text, rng)) == []


def test_a_writer_comes_back_to_their_own_words():
    def share(seen):
        writers = [Writer(random.Random(seed)) for seed in range(200)]
        for writer in writers:
            writer.write(parse_wording(seen))
        return sum(writer.pick(["quite", "very", "really"]) == "quite" for writer in writers) / 200

    assert share("it is quite late.") > share("it is late.") + 0.3
    assert len(load_wordings()) > 3000


def test_rows_never_show_their_answer_or_a_validation_twin():
    rows = restylings(load_voices().query("split == 'train'"), OneHopSettings(rows=400, per_target=8), 0)
    held_out = {text for text in load_twins().query("split == 'valid'")["text"] if len(text) > 30}
    assert len(rows) == 400 and all(row.exemplars and row.target not in row.exemplars for row in rows)
    assert held_out.isdisjoint(text for row in rows for text in (row.source, row.target, *row.exemplars))


REQUESTS = [Request(f"source {i}", f"neutral {i}", ("like",), (), ()) for i in range(48)]


def count_e(requests, texts):
    return [text.count("e") / (len(text) + 1) for text in texts]


@pytest.fixture
def policy(tiny_settings):
    torch.manual_seed(0)
    return with_new_adapter(load_policy(tiny_settings), tiny_settings.lora)


@pytest.mark.parametrize("loss", ["cpo", "dpo", "grpo"])
def test_each_method_raises_a_plain_reward(policy, loss):
    def mean_reward():
        prompts = [policy.prompter.prompt(r.neutral, r.exemplars) for r in REQUESTS]
        return pd.Series(count_e([], [s.text for s in sample(policy, prompts, 0.3, 99)])).mean()

    settings = OnlineSettings(samples=8, rounds=4, batch=4, rate=1e-2, temperature=0.3, warmup=0)
    before, optimise = mean_reward(), optimise_grpo if loss == "grpo" else online.optimise_online
    optimise(policy, REQUESTS, count_e, settings.model_copy(update={"loss": loss}), 0)
    assert mean_reward() > before + 0.01


def test_the_best_sample_is_imitated_and_the_worst_ignored(policy):
    best, worst = (Example(policy.prompter.prompt("Hi."), policy.prompter.completion(text)) for text in ("yo", "Hello"))
    assert online.best_sample_loss(policy.model, [Pair(best, worst)], 0.1)[0] == sft_loss(policy.model, [best])[0]
