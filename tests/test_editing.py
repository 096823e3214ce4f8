"""The phrasebook, retypings, and the choice among small edits."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from astrapop_lib.corpus.edits import Edit, apply_edits, clash
from astrapop_lib.corpus.phrasebook import parse_rule, rewordings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.corpus.twins import load_twins
from astrapop_lib.corpus.typography import retypings, typed_like
from astrapop_lib.corpus.words import words
from astrapop_lib.editing import Option, choose
from astrapop_lib.policy.logprobs import score_completions
from astrapop_lib.policy.models import load_policy
from astrapop_lib.policy.prompts import Example
from astrapop_lib.policy.variants import FOLLOWING, Variants, log_odds
from astrapop_lib.scorers.facts import faults

MESSAGES = st.sampled_from(load_twins().query("split == 'valid'")["text"].tolist())


def reworded(text):
    return {apply_edits(text, [edit]) for edit in rewordings(text)}


@pytest.mark.parametrize(
    "text, offered",
    [
        ("I do not know.", "I don't know."),
        ("Perhaps he left.", "Maybe he left."),
        ("It took an entire day.", "It took a whole day."),
        ("I am going to try it.", "I am gonna try it."),
    ],
)
def test_a_rewording_is_fitted_into_its_sentence(text, offered):
    assert offered in reworded(text)


@pytest.mark.parametrize(
    "text, kept",
    [("I am going to Leeds.", "to Leeds"), ("We saw Big Ben.", "Big Ben"), ("A big-endian bug.", "ig-endian")],
)
def test_other_senses_names_and_compounds_are_left_alone(text, kept):
    assert all(kept in variant and "gonna" not in variant and "really big" not in variant for variant in reworded(text))


def test_a_malformed_rule_is_named():
    with pytest.raises(ValueError, match="big = large"):
        parse_rule("big = large")


@given(MESSAGES, MESSAGES)
def test_typing_never_changes_a_word(source, other):
    assert words(typed_like(source, other.lower() + source[len(source) // 2 :].upper())) == words(source)
    assert all(words(apply_edits(source, [edit])) == words(source) for edit in retypings(source, [other]))


def test_typing_is_copied_only_around_copied_words():
    assert typed_like("Well, I don't like Ann's cat.", "well i dont love anns cat") == "well i dont like anns cat"


def test_an_unusual_mark_must_be_the_targets():
    text = "It broke. We left."
    assert not any(";" in edit.text for edit in retypings(text, ["ok, fine"]))
    assert "It broke; we left." in {apply_edits(text, [edit]) for edit in retypings(text, ["ok; fine"])}


@pytest.mark.parametrize("text", ["Bring rope, tape, and glue", "If you leave the lid off, it dries"])
def test_no_retyping_cuts_a_list_or_a_condition_in_two(text):
    assert not any(". " in edit.text for edit in retypings(text, ["ok"]))


def test_neighbouring_rewordings_clash():
    text = "very big right now"
    very, big, now = Edit(0, 4, "so", True), Edit(5, 8, "large", True), Edit(15, 18, "away", True)
    assert clash(text, very, big) and clash(text, big, Edit(5, 6, "B")) and not clash(text, very, now)


def test_the_targets_wording_wins_unless_it_reads_badly_or_breaks_a_rule():
    text = "Perhaps it is 5 kg, so very large."
    options = [
        Option(Edit(0, 7, "Maybe", True), fit=-6, lift=4),
        Option(Edit(0, 7, "Possibly", True), fit=-1, lift=-4),
        Option(Edit(14, 15, "6", True), fit=0, lift=9),
        Option(Edit(28, 33, "big", True), fit=-20, lift=20),
    ]
    request = Request(text, text, (), (), ())
    assert choose(request, text, options, strength=1, guidance=4, seed=0) == "Maybe it is 5 kg, so very large."
    assert choose(request, text, options, strength=0, guidance=4, seed=0) == text


@given(MESSAGES, st.randoms(use_true_random=False))
def test_whatever_the_policy_likes_the_result_breaks_no_rule(text, rng):
    options = [Option(edit, 0, rng.random()) for edit in [*rewordings(text), *retypings(text, ["a; b - c!"])]]
    assert faults(text, choose(Request(text, text, (), (), ()), text, options, 1, 4, 0)) == []


@torch.no_grad()
def test_log_odds_agree_with_scoring_each_variant_whole(tiny_settings):
    policy, draft = load_policy(tiny_settings), (5, 6, 7, 8, 9, 10, 11, 0)
    variants = {(5, 20, 21, 7, 8, 9, 10, 11, 0): 6, (6, 7, 8, 9, 10, 11, 0): 7, (5, 6, 7, 8, 9, 10, 22, 0): 1}
    prompts = [policy.prompter.prompt("Hi.", shown) for shown in (["yo"], ["yo"], ["Good day."])]
    found = log_odds(policy, [Variants(prompt, draft, list(variants) * (i != 1)) for i, prompt in enumerate(prompts)])

    def logp(prompt, ids, common_end):
        logprobs = score_completions(policy.model, [Example(prompt, ids)]).logprobs[0]
        return logprobs[: len(ids) - max(common_end - FOLLOWING, 0)].sum().item()

    assert len(found[1]) == 0
    for prompt, odds in zip(prompts[::2], found[::2], strict=True):
        expected = [logp(prompt, ids, end) - logp(prompt, draft, end) for ids, end in variants.items()]
        assert odds.tolist() == pytest.approx(expected, abs=1e-3)
